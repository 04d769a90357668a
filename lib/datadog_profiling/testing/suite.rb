# frozen_string_literal: true

require_relative "run_folder"
require_relative "summary"
require_relative "test_data"
require_relative "worker"

module DatadogProfiling
  module Testing
    # Profiles the chosen examples, in whichever threads and forks they run, and ends with a summary.
    class Suite
      # The block gives the folder for profiles, which may be configured later.
      def initialize(framework, variable, &output_dir)
        @framework = framework
        @output_dir = output_dir
        @run_id = RunFolder.run_id
        @is_whole = Settings.on?(variable) && available?
        @loaded_at = (Native.wall_clock if @is_whole)
        @workers = {}.compare_by_identity
        @adding = Mutex.new
        @pid = @folder = nil
        @summed_up = []
      end

      # Whether every example is profiled that does not opt out.
      def whole? = @is_whole

      # Runs an example, which begins in that part of the Stopwatch. See Worker#run for `choice`.
      def example(title, choice, part, &) = run(title, choice, part, true, &)

      # Runs a hook. Outside an example it is profiled like one.
      def hook(title, choice, part, &) = run(title, choice, part, false, &)

      # Writes what this process has recorded. Departure calls it before `exit!`.
      def save
        @workers.dup.each_value { |worker| worker.finish(with_times: whole?) } if @pid == Process.pid
      end

      # Prints the summary, if this process or a fork of it has added to the run.
      def finish(stream)
        return if Stopwatch.current

        save
        Worker.guard { folder.with_entries { |entries| sum_up(entries, stream) } }
      end

      private

      def available? = Extension.load || Log.warn("Examples are not profiled: #{Extension.failure}")

      def folder = @folder ||= RunFolder.new(File.expand_path(@output_dir.call, ROOT), @framework, @run_id)

      def run(title, choice, part, is_example, &)
        worker = own_worker(choice || whole?) or return yield
        return Stopwatch.measure(part, &) if worker.busy?

        TestData.attach if whole?
        worker.ran_example if is_example
        worker.run(title && Text.printable(title), choice, part, &)
      end

      def own_worker(is_needed)
        known = @workers[Thread.current] if @pid == Process.pid
        known || (@adding.synchronize { add_worker } if is_needed && available?)
      end

      def add_worker
        adopt_process unless @pid == Process.pid
        # The main thread records every other, so it must stop before those record themselves.
        @workers[Thread.main]&.then { |main| main.close unless main.busy? }
        @workers[Thread.current] = Worker.new { folder }
      end

      # A fork's copies of its parent's workers have nothing of their own to write.
      def adopt_process
        @workers = {}.compare_by_identity
        @pid = Process.pid
        @summed_up = []
        Departure.captures << self unless Departure.captures.include?(self)
        at_exit { save }
      end

      def sum_up(entries, stream)
        own = entries.select { |entry| entry[:parts] && entry.values_at(:pid, :parent).include?(Process.pid) }
        return if own.empty? || own == @summed_up || !available?

        entries << add_boot(own) if whole? && @summed_up.empty?
        @summed_up = own
        stream.puts Summary.new(folder.path, entries, whole?).lines
      end

      # Boot lasts until the first example or hook begins, in this process or in a fork.
      def add_boot(entries)
        start = ProcessStart.moment
        time = entries.map { |entry| entry[:started_at] }.min - (start || @loaded_at)
        { boot: [start ? "boot" : "boot, since the profiler was required", time] }.tap { folder.add(nil, **_1) }
      end
    end
  end
end
