# frozen_string_literal: true

require "io/console"
require "tmpdir"
require_relative "remote_recording"
require_relative "top"

module DatadogProfiling
  module CLI
    # `datadog-profiling top --live`
    class Live < Top
      BANNER = <<~TEXT
        Usage: datadog-profiling top --live PID [OPTIONS]

        Lists what costs most in a running process and its workers, and refreshes the table until Ctrl-C.

          datadog-profiling top --live 4242 --by endpoint --type wall
          datadog-profiling top --live 4242 --app --by line
      TEXT

      # What a process must switch on for the sample types that begin so.
      NEEDS = { /\A(alloc|bytes)/i => :allocations, /\Aexception/i => :exceptions }.freeze
      OF_HEAP = /\A(heap|native)/i
      TIMES = {
        every: ["How often to refresh (1s)", 0.2..5], window: ["How far back the table goes (30s)", 0.2..600],
        for: ["End after this long", 0.2..86_400]
      }.freeze
      # The lines of the screen that are no rows.
      MARGIN = 8

      private

      def define(parser)
        option(parser, :pid, "--live PID", "The process, or a master with its workers") { |text| Words.pid([text]) }
        TIMES.each do |name, (help, range)|
          option(parser, name, "--#{name} TIME", help) { |text| Words.seconds(text, range) }
        end
        option(parser, :workers, "--no-workers", "Leave out the processes that it has forked")
        super
      end

      # Otherwise --live would take it for a process.
      def parse(parser, argv) = super(parser, argv.intersect?(%w[-h --help]) ? ["--help"] : argv)

      def run(arguments)
        raise UsageError, "--live takes the place of paths" unless arguments.empty?
        if options[:type].to_s.match?(OF_HEAP) || options[:by] == "retainer"
          raise UsageError, "what stays alive has no live table. Use `capture #{options[:pid]} --retainers`"
        end

        checked { command }
        Dir.mktmpdir("datadog-profiling") { |folder| watch(folder) }
        0
      rescue Interrupt
        0
      end

      def watch(folder)
        @periods = []
        wanted = NEEDS.select { |pattern, _| options[:type].to_s.match?(pattern) }.to_h { |_, flag| [flag, true] }
        recording = RemoteRecording.new(options[:pid], err, wanted:, **options.slice(:workers)) do |pid, pprof|
          @periods << [now, File.join(folder, "#{pid}-#{now}.pprof").tap { |path| File.binwrite(path, pprof) }]
        end
        refresh(recording, now)
      ensure
        recording&.close
      end

      def refresh(recording, started)
        every, window, length = { every: 1, window: 30, for: Float::INFINITY }.merge(options).values_at(*TIMES.keys)
        while now - started < length
          sleep(every - ((now - started) % every))
          is_alive = recording.step(:cut)
          forget_before(now - [window - (every / 2.0), every / 2.0].max)
          show(recording, [window, now - started].min)
          is_alive ? recording.add_new_workers : break
        end
      end

      def forget_before(time)
        File.unlink(@periods.shift.last) while @periods.any? && @periods.first.first < time
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

      def screen = (out.winsize if out.tty? && !options[:json])&.then { |size| size if size.all?(&:positive?) }

      def command
        fitting = screen ? { limit: [screen.first - MARGIN, 3].max } : {}
        query = Query.top(**fitting, **options.except(:json, :pid, :workers, *TIMES.keys))
        { command: :top, query:, format: output_format }
      end

      def show(recording, seconds)
        if options[:json]
          out.puts JSON.generate(JSON.parse(table)) if @periods.any?
        else
          processes = Words.count(recording.size, "process", "processes")
          draw(["#{Time.now.strftime("%T")}  #{processes}, the last #{Words.time(seconds)}", *text.lines(chomp: true)])
        end
        out.flush
      end

      def table = ask(@periods.map(&:last)) { command }.first

      # A filter that has matched nothing yet may do so later.
      def text
        @periods.any? ? table : "No Ruby code has run. `datadog-profiling dump #{options[:pid]}` shows where it waits."
      rescue Failure => e
        e.message
      end

      def draw(lines)
        height, width = screen
        return out.puts(*lines, "") unless height

        out.write("\e[H", *lines.first(height - 1).map { |line| "#{line[0, width - 1]}\e[K\n" }, "\e[J")
      end
    end
  end
end
