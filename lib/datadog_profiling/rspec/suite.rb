# frozen_string_literal: true

require_relative "../profile"
require_relative "run_folder"
require_relative "switch"

module DatadogProfiling
  module RSpec
    # Profiles the chosen examples, and ends with the slowest of them, the findings and a report.
    class Suite
      LABEL = "example"
      SLOWEST = 10
      FINDINGS = 5
      # Examples stub the clock and change folder, so these are taken beforehand.
      CLOCK = Process.method(:clock_gettime)
      ROOT = Dir.pwd

      def initialize(config)
        @config = config
        @run_id = RunFolder.run_id
        @everything = Switch.on?("DD_PROFILING_RSPEC_ENABLED")
        @folder = nil
      end

      # `profile:` metadata is true, false, or settings for DatadogProfiling.profile.
      def run(example)
        choice = example.metadata.fetch(:profile, @everything)
        return example.run unless choice && available?

        title = title_of(example)
        wall = cpu = nil
        profile = DatadogProfiling.profile(**(choice.is_a?(Hash) ? choice : {})) do
          DatadogProfiling.with_labels(example: title) { wall, cpu = measure { example.run } }
        end
        guard { folder.add(profile, title:, wall:, cpu:) }
      end

      def finish
        return unless @folder

        guard do
          @folder.with_entries do |entries|
            lines = ["", "Slowest profiled examples:", *slowest(entries), "", *findings(entries),
                     "Report: #{write_report(entries)}"]
            # JSON and JUnit formatters may own standard output.
            @config.error_stream.puts lines
          end
        end
      end

      private

      def available? = Extension.load || Log.warn("Examples are not profiled: #{Extension.failure}")

      def folder = @folder ||= RunFolder.new(File.expand_path(@config.profiling_output_dir, ROOT), @run_id)

      def title_of(example)
        title = "#{example.location.delete_prefix("./")} #{example.metadata[:full_description]}"
        printable(title.dup.force_encoding(Encoding::UTF_8).scrub.strip)
      end

      def printable(text) = text.gsub(/[[:cntrl:]]/, " ")

      def measure
        clocks = [Process::CLOCK_MONOTONIC, Process::CLOCK_PROCESS_CPUTIME_ID]
        started = clocks.map { |clock| CLOCK.call(clock) }
        yield
        clocks.zip(started).map { |clock, start| CLOCK.call(clock) - start }
      end

      def slowest(entries)
        entries.max_by(SLOWEST) { |entry| entry[:wall] }.flat_map do |entry|
          line = costliest_line(entry)
          [format("  %7.3f s  %7.3f s CPU  %s", *entry.values_at(:wall, :cpu, :title)),
           *(printable("#{" " * 28}most in #{line[:file]}:#{line[:line]} #{line[:name]}") if line)]
        end
      end

      def costliest_line(entry)
        profile = Profile.new(File.binread(entry[:path]))
        # Idle threads have no label. The recorded one may be shorter than the title.
        labels = { LABEL => profile.top(type: :wall, by: "label:#{LABEL}").map { |row| row[:name] } }
        type = entry[:cpu] > entry[:wall] / 2 ? :cpu : :wall
        profile.top(type:, by: :line, app: true, labels:).find { |row| row[:line] && row[:self].positive? }
      end

      def findings(entries)
        command = { command: :summary, query: { label: LABEL, limit: FINDINGS, is_brief: true }, format: :text }
        text, = Native.query(command, [entries.map { |entry| entry[:path] }])
        text.empty? ? [] : ["Findings:", text, ""]
      end

      def write_report(entries)
        command = { command: :report, query: { title: "#{File.basename(ROOT)} specs", label: LABEL } }
        _, page = Native.query(command, [entries.map { |entry| entry[:path] }])
        File.join(@folder.path, "report.html").tap { |path| OutputFile.write(path, page) }
      end

      # A failure to keep a profile must not fail the example.
      def guard
        yield
      rescue SystemCallError, ArgumentError, JSON::ParserError => e
        Log.warn("The profiles of examples are incomplete: #{e.message.sub(/rspec-\S+/, "")}")
      end
    end
  end
end
