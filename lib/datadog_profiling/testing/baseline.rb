# frozen_string_literal: true

module DatadogProfiling
  module Testing
    # What a block allocated. For each method it keeps the count of each line, in order and without line numbers, so
    # that an edit which only moves code changes nothing.
    class Baseline
      attr_reader :counts

      def self.of(lines)
        by_method = lines.sort_by { |line| line[:line].to_i }.group_by { |line| method_of(line) }
        new(by_method.transform_values { |own| own.map { |line| line[:self] } }.sort.to_h)
      end

      def self.method_of(line) = [*line[:file], line[:name]].join(" ")

      # @param counts [Hash{String => Array<Integer>}]
      def initialize(counts)
        @counts = counts
      end

      def total = counts.values.sum(&:sum)

      # The lines of methods that allocate more than they did, but for those whose count was there before.
      # Each gains the :growth of its method. Largest first.
      def grown(lines)
        grown = lines.group_by { |line| self.class.method_of(line) }.flat_map do |method, own|
          before = counts.fetch(method, [])
          growth = own.sum { |line| line[:self] } - before.sum
          growth.positive? ? changed(own, before.tally).map { |line| line.merge(growth:) } : []
        end
        grown.sort_by { |line| [-line[:growth], -line[:self]] }
      end

      private

      def changed(lines, unmatched)
        lines.select { |line| (unmatched[line[:self]] = unmatched.fetch(line[:self], 0) - 1).negative? }
      end
    end
  end
end
