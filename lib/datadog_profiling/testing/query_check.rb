# frozen_string_literal: true

require_relative "check"
require_relative "queries"

module DatadogProfiling
  module Testing
    # Counts the queries that a block makes.
    class QueryCheck < Check
      # In characters. A longer statement loses its columns, and then its middle.
      LONGEST = 300

      def initialize
        super
        @ignored = Regexp.union
      end

      # Leaves out the statements that match one of these patterns, or contain one of these strings.
      def ignoring(*patterns) = tap { @ignored = Regexp.union(@ignored, *patterns) }

      private

      attr_reader :rows

      def measure(block) = @rows = Queries.new(block).rows.reject { |row| @ignored.match?(row.statement) }

      def queries(count) = "#{count} #{count == 1 ? "query" : "queries"}"

      def line_of(frame) = frame ? "#{frame.place} #{frame.name}" : "(outside the app)"

      def abridged(statement)
        return statement if statement.size <= LONGEST

        text = statement.sub(/\ASELECT .*? FROM /, "SELECT … FROM ")
        text.size <= LONGEST ? text : "#{text[0, LONGEST / 2]} … #{text[-LONGEST / 2..]}"
      end
    end
  end
end
