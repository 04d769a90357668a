# frozen_string_literal: true

require_relative "allocation_check"

module DatadogProfiling
  module Testing
    # Holds a block to a fixed number of objects or bytes.
    class AllocationBudget < AllocationCheck
      def initialize(limit)
        super()
        @limit = count_of(limit, "objects or bytes")
      end

      # Counts the slots of objects, and what their buffers take or grow by.
      def bytes = tap { @type = :bytes }

      def passes?(block)
        raise ArgumentError, "bytes cannot be counted by class, so leave out `of`" if @type == :bytes && @classes.any?

        super
      end

      def description = "allocate at most #{@type == :bytes ? "#{@limit} bytes" : objects(@limit)}"

      private

      def within? = allocations.total <= @limit

      def details = listing(allocations.lines) { |line| line[:self].to_s.rjust(7) }
    end
  end
end
