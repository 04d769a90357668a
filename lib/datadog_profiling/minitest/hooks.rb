# frozen_string_literal: true

module DatadogProfiling
  module Minitest
    # Tells the suite when tests run. It is included in Minitest::Test, whose `run` plugins wrap with `alias_method`:
    # had that been prepended to, they would recurse for ever.
    module Hooks
      Stopwatch = Testing::Stopwatch

      # A test class overrides this with true, false, or settings for DatadogProfiling.profile.
      def profiling_options = SUITE.whole?

      # Minitest runs the setup, the test and the teardown inside this.
      def time_it
        Expectations.install
        choice = profiling_options
        SUITE.example((Hooks.title(self) if choice), choice, Stopwatch::BEFORE) { super }
      end

      def after_setup
        super
        Stopwatch.current&.switch(Stopwatch::EXAMPLES)
      end

      def before_teardown
        Stopwatch.current&.switch(Stopwatch::AFTER)
        super
      end

      # Tests may define `method`, and plugins time things that are no test.
      def self.title(test)
        place = Testing::Text.place(test.class.instance_method(test.name)) if test.class.method_defined?(test.name)
        "#{place} #{test.class}##{test.name}"
      end
    end
  end
end
