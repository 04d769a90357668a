# frozen_string_literal: true

require_relative "allocation_check"
require_relative "baseline_file"

module DatadogProfiling
  module Testing
    # Holds a block to what it allocated when its baseline was recorded.
    class BaselineCheck < AllocationCheck
      # `variable` is the one that asks for baselines to be recorded.
      def initialize(name, path, variable)
        super()
        @name = name.to_s
        @file = BaselineFile.new(File.expand_path(path, ROOT))
        @variable = variable
        @percent = 0
        @baseline = nil
      end

      def plus_percent(percent)
        raise ArgumentError, "#{percent.inspect} is not a percentage" unless percent.is_a?(Numeric) && percent >= 0

        tap { @percent = percent }
      end

      def description
        ["stay within the allocation baseline #{@name.inspect}", *("of #{objects(@baseline.total)}" if @baseline),
         *("plus #{@percent}%" if @percent.positive?)].join(" ")
      end

      private

      def within?
        @file[@name] = Baseline.of(allocations.lines) if Settings.on?(@variable)
        @baseline = @file[@name]
        !@baseline.nil? && allocations.total * 100 <= @baseline.total * (100 + @percent)
      end

      def details
        unless @baseline
          return "#{@file.path} has none for #{BaselineFile::RUBY}. Run with #{@variable}=true to record it."
        end

        grown = listing(@baseline.grown(allocations.lines)) do |line|
          "now #{line[:self]}, method +#{line[:growth]}".ljust(24)
        end
        "#{grown}\nIf that is intended, run with #{@variable}=true."
      end
    end
  end
end
