# frozen_string_literal: true

require_relative "../profile"

module DatadogProfiling
  module Web
    # What the profile of one request says. It is worked out when a page asks.
    class Analysis
      # What the list shows of it. `queries` is nil if they were not counted.
      Outline = Struct.new(:endpoint, :time_ns, :queries, :query_ns, :findings)

      def initialize(pprof)
        @pprof = pprof
        @profile = Profile.new(pprof)
      end

      def outline
        own = operations("query")
        count = own.sum { |row| row[:count] } unless top[:note]
        name, time = endpoint&.values_at(:name, :wall_ns)
        Outline.new(name, time, count, own.sum { |row| row[:self] }, findings.map { |found| found[:title] })
      end

      def findings = summary[:findings]

      def warnings = summary[:warnings]

      # Its name and its time by clocks, or nil where requests are not followed.
      def endpoint = summary[:endpoints].find { |one| one[:requests] }

      # The rows of `top` for those kinds, costliest first.
      def operations(*kinds) = top[:rows].select { |row| kinds.include?(row[:kind]) }

      # The rest, apart from the files that it loaded.
      def other_operations = top[:rows] - operations("query", "require")

      # The application's lines that ran a statement, each with its `count` and `self` time. The commonest is first.
      def lines_of(statement)
        counts, times = %w[operation-count operation-self-time].map do |type|
          rows = @profile.top(by: :line, app: true, type:, labels: { "operation query" => statement }, limit: nil)
          rows.select { |row| row[:self].positive? }.group_by { |row| row.values_at(:file, :line) }
              .transform_values { |same| same.sum { |row| row[:self] } }
        end
        lines = counts.map { |(file, line), count| { file:, line:, count:, self: times.fetch([file, line], 0) } }
        lines.sort_by { |one| -one[:count] }
      end

      def sampled? = !@profile.top(type: :wall, limit: 1).empty?

      # The self-contained page of `datadog-profiling report`.
      def report(title) = Native.query({ command: :report, query: { title: } }, [@pprof])[1]

      private

      def summary = @summary ||= data(:summary, {})

      def top = @top ||= data(:top, Query.top(by: :operation, limit: nil))

      def data(command, query) = Native.query({ command:, query:, format: :data }, [@pprof])[2]
    end
  end
end
