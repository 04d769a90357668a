# frozen_string_literal: true

require_relative "../profile"
require_relative "breakdown"
require_relative "worker"

module DatadogProfiling
  module Testing
    # What a run ends with: where its time went, the slowest examples, the findings and the path of a report.
    class Summary
      LABEL = "example"
      FINDINGS = 5

      # `entries` are those of the RunFolder at that path. Only the `whole` suite has a Breakdown.
      def initialize(folder, entries, whole)
        @folder = folder
        @breakdown = whole ? [*Breakdown.new(entries).lines, ""] : []
        @profiles = entries.select { |entry| entry[:name] }.to_h { |entry| [File.join(folder, entry[:name]), entry] }
      end

      def lines
        return ["", *@breakdown] if @profiles.empty?

        ["", *@breakdown, "Slowest profiled examples:", *slowest, "", *findings, "Report: #{write_report}"]
      end

      private

      def slowest
        all = @profiles.flat_map { |path, entry| entry[:slowest].map { |example| example.merge(path:) } }
        examples = all.max_by(Worker::SLOWEST) { |example| example[:wall] }
        profile = profile_of(examples) unless examples.empty?
        examples.flat_map do |example|
          [format("  %7.3f s  %7.3f s CPU  %s", example[:wall] / 1e9, example[:cpu] / 1e9, example[:title]),
           *costliest_line(example, profile)]
        end
      end

      # Only their samples, so that no file is read once for each of them.
      def profile_of(examples)
        selection = Query.selection(labels: { LABEL => examples.map { |example| Text.label(example[:title]) } })
        command = { command: :convert, query: { selection:, format: :pprof, compression: "none" } }
        _, pprof = Native.query(command, [examples.map { |example| example[:path] }.uniq])
        Profile.new(pprof)
      end

      def costliest_line(example, profile)
        type = example[:cpu] > example[:wall] / 2 ? :cpu : :wall
        rows = profile.top(type:, by: :line, app: true, labels: { LABEL => Text.label(example[:title]) })
        line = rows.find { |row| row[:line] && row[:self].positive? } or return
        "#{" " * 28}most in #{Text.printable("#{line[:file]}:#{line[:line]} #{line[:name]}")}"
      end

      def findings
        command = { command: :summary, query: { label: LABEL, limit: FINDINGS, is_brief: true }, format: :text }
        text, = Native.query(command, [@profiles.keys])
        text.empty? ? [] : ["Findings:", text, ""]
      end

      def write_report
        command = { command: :report, query: { title: "#{File.basename(ROOT)} tests", label: LABEL } }
        _, page = Native.query(command, [@profiles.keys])
        File.join(@folder, "report.html").tap { |path| OutputFile.write(path, page) }
      end
    end
  end
end
