# frozen_string_literal: true

require_relative "allocations"
require_relative "check"

module DatadogProfiling
  module Testing
    # Counts what a block allocates.
    class AllocationCheck < Check
      def initialize
        super
        @classes = []
        @type = :allocations
      end

      def of(*classes) = tap { @classes = classes }

      private

      attr_reader :allocations

      def measure(block) = @allocations = Allocations.new(block, classes: @classes, type: @type)

      def outcome = "it allocated #{allocations.total}"

      def objects(count) = [count, @classes.join(" or "), count == 1 ? "object" : "objects"].join(" ").squeeze(" ")

      # The block gives what goes before each line.
      def listing(lines)
        shown = first_lines(lines) do |line|
          "  #{yield line}  #{[line.values_at(:file, :line).compact.join(":"), line[:name]].join(" ").strip}"
        end
        classes = allocations.classes.first(5).map { |name, count| "#{count} #{name}" }
        [*shown, "By class: #{classes.join(", ")}"].join("\n")
      end
    end
  end
end
