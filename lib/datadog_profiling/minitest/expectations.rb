# frozen_string_literal: true

module DatadogProfiling
  module Minitest
    # The assertions in Minitest's spec style, as in `_ { get "/orders" }.must_query_at_most 3`.
    module Expectations
      # It does not load that style, which adds methods to every object.
      def self.install
        @install ||= defined?(::Minitest::Expectation) && ::Minitest::Expectation.include(self)
      end

      def must_allocate_at_most(*arguments, **options) = ctx.assert_allocates_at_most(*arguments, **options, &subject)

      def must_stay_within_allocation_baseline(*arguments, **options)
        ctx.assert_within_allocation_baseline(*arguments, **options, &subject)
      end

      def must_query_at_most(*arguments, **options) = ctx.assert_queries_at_most(*arguments, **options, &subject)

      def must_have_no_n_plus_one(*arguments, **options) = ctx.assert_no_n_plus_one(*arguments, **options, &subject)

      private

      # Any other value would be converted, and a Symbol or a Hash would then pass.
      def subject = (target if target.is_a?(Proc))
    end
  end
end
