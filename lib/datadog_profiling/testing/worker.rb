# frozen_string_literal: true

require_relative "recording"
require_relative "stopwatch"

module DatadogProfiling
  module Testing
    # One thread that runs examples. Those that follow each other share a recording, which is cut into files.
    class Worker
      # A profile keeps 1,000 values of a label. The time keeps its samples and sums of operations within their limits.
      MOST_EXAMPLES = 900
      LONGEST_NS = 10 * (10**9)
      SLOWEST = 10

      # Its failure to profile must not fail an example.
      def self.guard
        yield
      rescue SystemCallError, ArgumentError, TypeError, RuntimeError, Error, JSON::JSONError => e
        Log.warn("The profiles of examples are incomplete: #{e.message.sub(/(rspec|minitest)-\S+/, "")}")
      end

      # The block gives the RunFolder.
      def initialize(&folder)
        @folder = folder
        @pid = Process.pid
        # Other threads run examples side by side, so each records only itself.
        @is_main = Thread.current.equal?(Thread.main)
        @stopwatch = Stopwatch.new
        @recording = @deadline = nil
        @slowest = []
        @count = 0
        @has_run_example = @is_busy = false
      end

      def busy? = @is_busy

      # `choice` is true, false, or settings for a recording of its own.
      def run(title, choice, part, &block)
        @is_busy = true
        Worker.guard { prepare(choice) }
        @stopwatch.run(part) { @recording ? profile(title, &block) : yield }
      ensure
        @is_busy = false
        close if choice.is_a?(Hash)
      end

      # Counts it among those whose time between examples is the suite's, and not a wait for other workers.
      def ran_example = @has_run_example = true

      # Writes what it has recorded, and stops the profiler until the next example that wants it.
      def close
        recording = @recording
        @recording = nil
        return unless recording && @pid == Process.pid

        Worker.guard { write(recording.profile) }
        recording.close
      end

      # For the end of the suite or of the process.
      def finish(with_times:)
        return close if @recording

        Worker.guard { write(nil) } if with_times
      end

      private

      def prepare(choice)
        close if !choice || choice.is_a?(Hash)
        return unless choice

        if @recording.nil?
          open_recording(choice.is_a?(Hash) ? choice : {})
        elsif @count >= MOST_EXAMPLES || Native.wall_clock > @deadline
          cut
        end
      end

      def open_recording(settings)
        recording = Recording.new(settings)
        recording.open(@is_main)
        @deadline = Native.wall_clock + LONGEST_NS
        @recording = recording
      ensure
        recording&.close unless @recording
      end

      def cut
        write(@recording.profile)
      ensure
        @deadline = Native.wall_clock + LONGEST_NS
        @recording.restart
      end

      def profile(title, &)
        wall = Native.wall_clock
        cpu = Native.cpu_clock(@is_main)
        DatadogProfiling.with_labels(example: Text.label(title), &)
      ensure
        rank(title, Native.wall_clock - wall, cpu)
      end

      def rank(title, wall, cpu_before)
        @count += 1
        return if @slowest.size == SLOWEST && wall <= @slowest.last[:wall]

        example = { title:, wall:, cpu: Native.cpu_clock(@is_main) - cpu_before }
        @slowest = [*@slowest, example].max_by(SLOWEST) { |other| other[:wall] }
      end

      def write(profile)
        slowest = @slowest
        @slowest = []
        @count = 0
        times = @stopwatch.take
        return if profile.nil? && times[:parts].empty?

        started_at = @stopwatch.started_at
        @folder.call.add(profile, slowest:, started_at:, has_run_example: @has_run_example, **times)
      end
    end
  end
end
