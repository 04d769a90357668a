# frozen_string_literal: true

module DatadogProfiling
  module Minitest
    # Included in every test. Each takes a block, and like Minitest's own a message to put before its failure.
    module Assertions
      #   assert_allocates_at_most(200, of: String, warm_up: true) { render(invoice) }
      #   assert_allocates_at_most(2_000_000, bytes: true) { export(orders) }
      def assert_allocates_at_most(limit, msg = nil, of: [], bytes: false, warm_up: false, &block)
        check = Testing::AllocationBudget.new(limit).of(*of)
        assert_profiling_check(bytes ? check.bytes : check, msg, warm_up, block)
      end

      #   assert_within_allocation_baseline("invoice", plus_percent: 5) { render(invoice) }
      def assert_within_allocation_baseline(name, msg = nil, of: [], plus_percent: 0, warm_up: false, &block)
        path = ::Minitest.allocation_baseline_path
        check = Testing::BaselineCheck.new(name, path, "DD_PROFILING_MINITEST_UPDATE_BASELINES")
        assert_profiling_check(check.of(*of).plus_percent(plus_percent), msg, warm_up, block)
      end

      #   assert_queries_at_most(3, ignoring: /"sessions"/) { get "/orders" }
      def assert_queries_at_most(limit, msg = nil, ignoring: [], warm_up: false, &block)
        assert_profiling_check(Testing::QueryBudget.new(limit).ignoring(*ignoring), msg, warm_up, block)
      end

      #   assert_no_n_plus_one { get "/orders" }
      def assert_no_n_plus_one(msg = nil, ignoring: [], warm_up: false, &block)
        assert_profiling_check(Testing::NPlusOneCheck.new.ignoring(*ignoring), msg, warm_up, block)
      end

      private

      def assert_profiling_check(check, msg, warm_up, block)
        raise ArgumentError, "pass the block that is to #{check.description}" unless block

        check.after_warm_up if warm_up
        assert(check.passes?(block), message(msg, "") { check.failure_message.sub(/\Ae/, "E") })
      end
    end
  end
end
