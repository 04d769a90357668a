# frozen_string_literal: true

module DatadogProfiling
  module RSpec
    # Included in every example.
    module Matchers
      #   expect { render(invoice) }.to allocate_at_most(200).of(String).after_warm_up
      #   expect { export(orders) }.to allocate_at_most(2_000_000).bytes
      def allocate_at_most(limit) = BudgetMatcher.new(limit)

      #   expect { render(invoice) }.to stay_within_allocation_baseline("invoice").plus_percent(5)
      def stay_within_allocation_baseline(name)
        BaselineMatcher.new(name, ::RSpec.configuration.allocation_baseline_path, "DD_PROFILING_RSPEC_UPDATE_BASELINES")
      end

      #   expect { get "/orders" }.to query_at_most(3).ignoring(/"sessions"/)
      def query_at_most(limit) = QueryMatcher.new(limit)

      #   expect { get "/orders" }.to have_no_n_plus_one
      def have_no_n_plus_one = NPlusOneMatcher.new # rubocop:disable Naming/PredicateName
    end

    # Makes a matcher of a Testing::Check.
    module BlockMatcher
      def matches?(block)
        raise ArgumentError, "pass a block: expect { ... }.to #{description}" unless block.respond_to?(:call)

        passes?(block)
      end

      def supports_block_expectations? = true

      def supports_value_expectations? = false
    end

    BudgetMatcher = Class.new(Testing::AllocationBudget).include(BlockMatcher)
    QueryMatcher = Class.new(Testing::QueryBudget).include(BlockMatcher)
    NPlusOneMatcher = Class.new(Testing::NPlusOneCheck).include(BlockMatcher)

    # Unlike the others, it cannot be negated.
    class BaselineMatcher < Testing::BaselineCheck
      include BlockMatcher

      def does_not_match?(_block) = raise(ArgumentError, "a baseline is a ceiling, so `not_to` has no meaning")
    end
  end
end
