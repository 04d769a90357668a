# frozen_string_literal: true

module DatadogProfiling
  module Minitest
    # Tells the suite when tests run. It is included in Minitest::Test, whose `run` plugins wrap with `alias_method`:
    # had that been prepended to, they would recurse for ever. It has no constants, which would hide the application's.
    module Hooks
      # A test class overrides this with true, false, or settings for DatadogProfiling.profile.
      def profiling_options = SUITE.whole?

      # Minitest runs the setup, the test and the teardown inside this.
      def time_it
        Expectations.install
        choice = profiling_options
        SUITE.example((Hooks.title(self) if choice), choice, Testing::Stopwatch::BEFORE) { super }
      end

      def after_setup
        super
        Testing::Stopwatch.current&.switch(Testing::Stopwatch::EXAMPLES)
      end

      def before_teardown
        Testing::Stopwatch.current&.switch(Testing::Stopwatch::AFTER)
        super
      end

      # Tests may define `method`, and plugins time things that are no test.
      def self.title(test)
        name = test.name.to_s
        place = Testing::Text.place(test.class.instance_method(name)) if test.class.method_defined?(name)
        "#{place} #{test.class}##{name}"
      end
    end
  end
end
