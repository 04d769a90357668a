# frozen_string_literal: true

require_relative "stopwatch"

module DatadogProfiling
  module Testing
    # The table of where a suite's time went, from the entries of its RunFolder.
    class Breakdown
      FACTORIES = "factories"
      SHOWN_FACTORIES = 10

      def initialize(entries)
        timed = entries.select { |entry| entry[:parts] }
        @workers = timed.select { |entry| entry[:has_run_example] }.map { |entry| worker_of(entry) }.uniq
        @factories = summed(timed.flat_map { |entry| entry[:factories] })
        @parts = summed([*entries.filter_map { |entry| entry[:boot] }, *timed.flat_map { |entry| parts_of(entry) },
                         *@factories.map { |_, time| [FACTORIES, time] }])
        @total = @parts.sum { |_, time| time }
      end

      def lines
        added = ", added over #{@workers.size} workers" if @workers.size > 1
        rows = @parts.flat_map { |part, time| [row(time, part), *(factory_rows if part == FACTORIES)] }
        [format("Where the time went: %.3f s%s", @total / 1e9, added), *rows]
      end

      private

      def worker_of(entry) = entry.values_at(:pid, :started_at)

      # A thread that runs only the suite's own hooks waits for the workers in between.
      def parts_of(entry)
        entry[:parts].select { |part, _| part != Stopwatch::BETWEEN || @workers.include?(worker_of(entry)) }
      end

      # Each row is a name, a time and perhaps counts. The longest comes first.
      def summed(rows)
        sums = rows.group_by(&:first).map { |name, own| [name, *own.transpose.drop(1).map(&:sum)] }
        sums.sort_by { |name, time| [-time, name] }
      end

      def factory_rows
        rest = @factories.drop(SHOWN_FACTORIES)
        shown = @factories.first(SHOWN_FACTORIES).map do |name, time, runs, nested|
          row(time, "  #{name}: #{runs} made#{", #{nested} of them by factories" if nested.positive?}")
        end
        [*shown, *(row(rest.sum { |_, time| time }, "  #{rest.size} more") unless rest.empty?)]
      end

      def row(time, name) = format("  %7.3f s  %5.1f%%  %s", time / 1e9, 100.0 * time / @total, name)
    end
  end
end
