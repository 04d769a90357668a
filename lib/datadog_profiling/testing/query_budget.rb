# frozen_string_literal: true

require_relative "query_check"

module DatadogProfiling
  module Testing
    # Holds a block to a number of queries that reach the database.
    class QueryBudget < QueryCheck
      def initialize(limit)
        super()
        @limit = count_of(limit, "queries")
      end

      def description = "make at most #{queries(@limit)}"

      private

      def total = rows.sum(&:sent)

      def within? = total <= @limit

      def outcome = "it made #{total}"

      def details
        sites = rows.select { |row| row.sent.positive? }
                    .group_by { |row| [line_of(row.stack.own_frames.first), row.statement] }
        ranked = sites.map { |site, own| [own.sum(&:sent), *site] }.sort_by { |count, *site| [-count, *site] }
        first_lines(ranked) do |count, line, statement|
          "  #{count.to_s.rjust(7)}  #{abridged(statement)}\n#{" " * 11}at #{line}"
        end.join("\n")
      end
    end
  end
end
