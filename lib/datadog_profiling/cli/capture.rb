# frozen_string_literal: true

require "shellwords"
require_relative "../profile"
require_relative "command"
require_relative "dump_text"
require_relative "profile_folder"
require_relative "remote_recording"

module DatadogProfiling
  module CLI
    # `datadog-profiling capture`
    class Capture < Command
      BANNER = <<~TEXT
        Usage: datadog-profiling capture PID [--for TIME] [OPTIONS]

        Profiles a running process and its workers for that long, and prints the summary. Ctrl-C ends it
        early. Continuous profiling goes on meanwhile, and what is switched on here goes off at the end.

          datadog-profiling capture 4242 --for 30s --allocations
      TEXT

      FLAGS = {
        allocations: "Also profile allocations", heap: "Also profile what stays alive of them, after a full GC",
        retainers: "Also find what holds that", native_memory: "Also profile the memory of C libraries",
        native: "Also show the C functions beneath C methods", exceptions: "Also count exceptions, rescued ones too"
      }.freeze
      # What stays alive is judged only at the end, so these have one period.
      OF_HEAP = %i[heap retainers native_memory].freeze
      # In seconds.
      LENGTHS = (0.1..3600)
      STEP = 0.2
      PERIOD = 60
      BAR_WIDTH = 30

      private

      def define(parser)
        option(parser, :for, "--for TIME", "How long to record, up to 1h (10s)") { |text| Words.seconds(text, LENGTHS) }
        option(parser, :output, "-o", "--output DIR", "Where to write (a new folder under tmp/profiles)")
        FLAGS.each { |flag, help| option(parser, flag, "--#{flag.to_s.tr("_", "-")}", help) }
        option(parser, :workers, "--no-workers", "Leave out the processes that it has forked")
      end

      def run(arguments)
        pid = Words.pid(arguments)
        RunningProcess.family(pid, **scope)
        folder = ProfileFolder.make(options[:output])
        paths = []
        recording = RemoteRecording.new(pid, err, wanted: options.slice(*FLAGS.keys), **scope) do |*period|
          paths << save(folder, paths.size, *period)
        end
        record(recording, options.fetch(:for, 10))
        paths.empty? ? explain_silence(recording.idle) : conclude(folder, paths, recording.idle)
      ensure
        recording&.close
      end

      def scope = options.slice(:workers)

      def save(folder, number, pid, pprof)
        name = "capture-#{Time.now.utc.strftime("%Y%m%dT%H%M%S.%LZ")}-#{pid}-#{number}.pprof"
        Profile.new(pprof).write(File.join(folder, name))
      end

      def record(recording, length)
        err.puts "Capturing #{Words.count(recording.size, "process", "processes")} for #{Words.time(length)}"
        steps(length) do |elapsed, number|
          draw_bar(elapsed, length)
          recording.add_new_workers if (number % 5).zero?
          is_due = (number % (PERIOD / STEP).round).zero? && options.slice(*OF_HEAP).empty?
          break unless recording.step(is_due ? :cut : :wait)
        end
        err.write("\r\e[K") if err.tty?
        recording.finish
      end

      # Yields the time so far and a count, until that time is up or Ctrl-C is pressed. A second one ends the command.
      def steps(length)
        started = now
        usual = trap("INT") { trap("INT", usual).then { length = 0 } }
        (1..).each do |number|
          sleep((length - (now - started)).clamp(0, STEP))
          now - started < length ? yield(now - started, number) : break
        end
      ensure
        trap("INT", usual)
      end

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

      def draw_bar(elapsed, length)
        bar = ("#" * (BAR_WIDTH * elapsed / length).round).ljust(BAR_WIDTH, "-")
        err.write("\r\e[K[#{bar}] #{elapsed.floor} s of #{Words.time(length)}") if err.tty?
      end

      def explain_silence(idle)
        raise Failure, "nothing was recorded" if idle.empty?

        err.puts "datadog-profiling: no Ruby code ran in that time, so there is no profile. This is where it waits:"
        out.puts(idle.map { |process| DumpText.new(Call.ask(process, :dump)) }.join("\n"))
        FAILED
      end

      def conclude(folder, paths, idle)
        out.write(Native.query({ command: :summary, query: {}, format: :text }, [paths]).first)
        out.flush
        idle.map(&:pid).each do |pid|
          err.puts "Process #{pid} ran no Ruby code. `datadog-profiling dump #{pid}` shows whether it is idle or stuck."
        end
        err.puts <<~TEXT

          Wrote #{Words.count(paths.size, "profile")} to #{folder}. Next:
            datadog-profiling top #{folder.shellescape} --app --by line
            datadog-profiling report #{folder.shellescape} --output report.html
        TEXT
        0
      rescue ArgumentError => e
        raise Failure, "the profiles in #{folder} could not be summed up: #{e.message}"
      end
    end
  end
end
