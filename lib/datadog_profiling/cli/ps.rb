# frozen_string_literal: true

require_relative "call"
require_relative "command"

module DatadogProfiling
  module CLI
    # `datadog-profiling ps`
    class Ps < Command
      BANNER = <<~TEXT
        Usage: datadog-profiling ps [PID...] [--json]

        Lists your running processes that have the gem on, and for root everybody's, or else each PID
        and its workers. The oldest request of each shows where to look for one that is stuck.
      TEXT

      HEAD = ["PID", "PARENT", "SERVICE", "ROLE", "STATE", "RSS", "THREADS", "OLDEST REQUEST", "COMMAND"].freeze
      TITLE_WIDTH = 60

      private

      def define(parser) = option(parser, :json, "--json", "Print JSON")

      def run(arguments)
        chosen = arguments.flat_map { |pid| RunningProcess.family(Words.pid([pid])) }.uniq(&:pid)
        rows = describe(arguments.empty? ? RunningProcess.all.select(&:ours?) : chosen, is_chosen: chosen.any?)
        if options[:json]
          out.puts JSON.pretty_generate({ processes: rows })
        elsif rows.empty?
          err.puts "No process of yours has the gem on. DD_PROFILING_STANDBY_ENABLED=true puts one on standby."
        else
          out.puts table([HEAD, *rows.map { |row| cells(row) }])
        end
        0
      end

      def describe(ours, is_chosen:)
        masters = ours.select(&:worker?).map(&:parent)
        ours.zip(Call.together(ours) { |process| Call.ask(process, :status) }).filter_map do |process, status|
          next(is_chosen && raise(status)) if status.is_a?(Call::Forbidden)

          row(process, masters, status)
        end
      end

      def row(process, masters, status)
        err.puts "datadog-profiling: warning: #{status.message}" if status.is_a?(Failure)
        { pid: process.pid, parent: process.parent, role: role(process, masters), rss: process.resident_bytes,
          command: process.title, **(status.is_a?(Failure) ? { state: "no answer" } : status.except(:attachment)) }
      end

      def role(process, masters)
        return "master" if masters.include?(process.pid)

        process.worker? ? "worker" : "single"
      end

      def cells(row)
        [*row.values_at(:pid, :parent, :service, :role, :state), row[:rss] && "#{(row[:rss] / 1e6).round} MB",
         row[:threads], row[:oldest_request] && Words.request(row[:oldest_request]), row[:command][0, TITLE_WIDTH]]
          .map { |cell| Words.printable((cell || "-").to_s) }
      end

      def table(rows)
        widths = rows.transpose.map { |column| column.map(&:size).max }
        rows.map { |row| row.zip(widths).map { |cell, width| cell.ljust(width) }.join("  ").rstrip }
      end
    end
  end
end
