# frozen_string_literal: true

require_relative "call"
require_relative "command"
require_relative "dump_text"

module DatadogProfiling
  module CLI
    # `datadog-profiling dump`
    class Dump < Command
      BANNER = <<~TEXT
        Usage: datadog-profiling dump PID [OPTIONS]

        Prints the stack, state and endpoint of every thread of a running process and its workers, and
        how long each has been so. It works on a process that is stuck, in C or with the GVL too.
        The application's own frames are marked with >.
      TEXT

      # In seconds. The process may have to try several copies of itself.
      PATIENCE = 40

      private

      def define(parser)
        option(parser, :all_frames, "--all-frames", "Do not shorten long runs of libraries' frames")
        option(parser, :workers, "--no-workers", "Leave out the processes that it has forked")
        option(parser, :json, "--json", "Print JSON, with every frame")
      end

      # One at a time, since each is copied for an instant.
      def run(arguments)
        family = RunningProcess.family(Words.pid(arguments), **options.slice(:workers))
        dumps = family.filter_map do |process|
          Call.ask(process, :dump, patience: PATIENCE)
        rescue Failure => e
          err.puts "datadog-profiling: #{e.message}"
        end
        out.puts(options[:json] ? json(dumps) : text(dumps)) unless dumps.empty?
        dumps.size == family.size ? 0 : FAILED
      end

      def text(dumps)
        ordered = dumps.sort_by { |dump| [*dump[:threads].map { DumpText.rank(_1) }.min, dump.dig(:process, :pid)] }
        ordered.map { |dump| DumpText.new(dump, **options.slice(:all_frames)) }.join("\n")
      end

      def json(dumps)
        processes = dumps.map do |dump|
          dump[:process].slice(:pid, :service, :ruby_version, :app_root).merge(dump.slice(:note, :threads))
        end
        JSON.pretty_generate({ processes: })
      end
    end
  end
end
