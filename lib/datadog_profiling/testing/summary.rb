# frozen_string_literal: true

require_relative "../output_file"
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

        examples = slowest
        _, page, ending = Native.query({ command: :suite, query: query(examples) }, [@profiles.keys])
        report = File.join(@folder, "report.html").tap { |path| OutputFile.write(path, page) }
        ["", *@breakdown, "Slowest profiled examples:", *examples.zip(ending[:lines]).flat_map { describe(*_1) }, "",
         *(["Findings:", ending[:findings], ""] unless ending[:findings].empty?), "Report: #{report}"]
      end

      private

      def slowest = @profiles.values.flat_map { |entry| entry[:slowest] }.max_by(Worker::SLOWEST) { _1[:wall] }

      def query(examples)
        wanted = examples.map { { label: Text.label(_1[:title]), is_cpu_bound: _1[:cpu] > _1[:wall] / 2 } }
        { report: { title: "#{File.basename(ROOT)} tests", label: LABEL }, findings: FINDINGS, examples: wanted }
      end

      def describe(example, line)
        [format("  %7.3f s  %7.3f s CPU  %s", example[:wall] / 1e9, example[:cpu] / 1e9, example[:title]),
         *("#{" " * 28}most in #{Text.printable(line)}" if line)]
      end
    end
  end
end
