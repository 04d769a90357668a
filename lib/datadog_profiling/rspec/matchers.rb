# frozen_string_literal: true

require_relative "allocations"
require_relative "baseline_file"
require_relative "switch"

module DatadogProfiling
  module RSpec
    # Included in every example.
    module Matchers
      #   expect { render(invoice) }.to allocate_at_most(200).of(String).after_warm_up
      #   expect { export(orders) }.to allocate_at_most(2_000_000).bytes
      def allocate_at_most(limit) = BudgetMatcher.new(limit)

      #   expect { render(invoice) }.to stay_within_allocation_baseline("invoice").plus_percent(5)
      def stay_within_allocation_baseline(name) = BaselineMatcher.new(name)
    end

    # Counts what a block allocates. A subclass says whether that is `within?` bounds.
    class AllocationMatcher
      SHOWN_LINES = 10

      def initialize
        @classes = []
        @warm_up = false
        @type = :allocations
      end

      # Runs the block once uncounted, so that autoloading and memoization do not depend on the order of examples.
      def after_warm_up = tap { @warm_up = true }

      def of(*classes) = tap { @classes = classes }

      def matches?(block)
        raise ArgumentError, "pass a block: expect { ... }.to #{description}" unless block.respond_to?(:call)

        block.call if @warm_up
        @allocations = Allocations.new(block, classes: @classes, type: @type)
        within?
      end

      def supports_block_expectations? = true

      def supports_value_expectations? = false

      def failure_message = "expected the block to #{description}, but it allocated #{allocations.total}:\n#{details}"

      def failure_message_when_negated
        "expected the block not to #{description}, but it allocated #{allocations.total}"
      end

      private

      attr_reader :allocations

      def objects(count) = [count, @classes.join(" or "), count == 1 ? "object" : "objects"].join(" ").squeeze(" ")

      # The block gives what goes before each line.
      def listing(lines)
        shown = lines.first(SHOWN_LINES).map do |line|
          "  #{yield line}  #{[line.values_at(:file, :line).compact.join(":"), line[:name]].join(" ").strip}"
        end
        shown << "  ... and #{lines.size - SHOWN_LINES} more lines" if lines.size > SHOWN_LINES
        classes = allocations.classes.first(5).map { |name, count| "#{count} #{name}" }
        [*shown, "By class: #{classes.join(", ")}"].join("\n")
      end
    end

    # Holds a block to a fixed number of objects.
    class BudgetMatcher < AllocationMatcher
      def initialize(limit)
        is_count = limit.is_a?(Integer) && limit >= 0
        raise ArgumentError, "#{limit.inspect} is not a number of objects or bytes" unless is_count

        super()
        @limit = limit
      end

      # Counts the slots of objects, and what their buffers take or grow by.
      def bytes = tap { @type = :bytes }

      def matches?(block)
        raise ArgumentError, "bytes cannot be counted by class, so leave out `of`" if @type == :bytes && @classes.any?

        super
      end

      def description = "allocate at most #{@type == :bytes ? "#{@limit} bytes" : objects(@limit)}"

      private

      def within? = allocations.total <= @limit

      def details = listing(allocations.lines) { |line| line[:self].to_s.rjust(7) }
    end

    # Holds a block to what it allocated when its baseline was recorded.
    class BaselineMatcher < AllocationMatcher
      UPDATE = "DD_PROFILING_RSPEC_UPDATE_BASELINES"
      ROOT = Dir.pwd

      def initialize(name)
        super()
        @name = name.to_s
        @percent = 0
        @baseline = nil
      end

      def plus_percent(percent)
        raise ArgumentError, "#{percent.inspect} is not a percentage" unless percent.is_a?(Numeric) && percent >= 0

        tap { @percent = percent }
      end

      def does_not_match?(_block) = raise(ArgumentError, "a baseline is a ceiling, so `not_to` has no meaning")

      def description
        ["stay within the allocation baseline #{@name.inspect}", *("of #{objects(@baseline.total)}" if @baseline),
         *("plus #{@percent}%" if @percent.positive?)].join(" ")
      end

      private

      def file = BaselineFile.new(File.expand_path(::RSpec.configuration.allocation_baseline_path, ROOT))

      def within?
        file[@name] = Baseline.of(allocations.lines) if Switch.on?(UPDATE)
        @baseline = file[@name]
        !@baseline.nil? && allocations.total * 100 <= @baseline.total * (100 + @percent)
      end

      def details
        return "#{file.path} has none for #{BaselineFile::RUBY}. Run with #{UPDATE}=true to record it." unless @baseline

        grown = listing(@baseline.grown(allocations.lines)) do |line|
          "now #{line[:self]}, method +#{line[:growth]}".ljust(24)
        end
        "#{grown}\nIf that is intended, run with #{UPDATE}=true."
      end
    end
  end
end
