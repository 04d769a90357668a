# frozen_string_literal: true

module DatadogProfiling
  module Testing
    # Judges what a block does. A subclass has a `description`, and will `measure` the block and say whether that is
    # `within?` bounds. For messages it gives the `outcome` in a few words, and the `details`.
    class Check
      SHOWN_LINES = 10

      def initialize
        @warm_up = false
      end

      # Runs the block once uncounted, so that autoloading and memoization do not depend on the order of examples.
      def after_warm_up = tap { @warm_up = true }

      def passes?(block)
        block.call if @warm_up
        measure(block)
        within?
      end

      def failure_message = "expected the block to #{description}, but #{outcome}:\n#{details}"

      def failure_message_when_negated = "expected the block not to #{description}, but #{outcome}"

      private

      def count_of(value, what)
        value.is_a?(Integer) && value >= 0 ? value : raise(ArgumentError, "#{value.inspect} is not a number of #{what}")
      end

      # The block describes one of the rows.
      def first_lines(rows, &)
        rest = rows.size - SHOWN_LINES
        [*rows.first(SHOWN_LINES).map(&), *("  ... and #{rest} more lines" if rest.positive?)]
      end
    end
  end
end
