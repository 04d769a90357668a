# frozen_string_literal: true

module DatadogProfiling
  module RSpec
    # Tells the suite when examples and hooks run. RSpec's own hooks cannot, as they run among those of the user.
    module Hooks
      Stopwatch = Testing::Stopwatch

      # Prepended to RSpec::Core::Configuration.
      module Run
        def with_suite_hooks
          super
        ensure
          # JSON and JUnit formatters may own standard output.
          SUITE.finish(error_stream)
        end
      end

      # Prepended to RSpec::Core::Example.
      module Example
        private

        def with_around_and_singleton_context_hooks
          choice = Hooks.choice(metadata)
          title = "#{location.delete_prefix("./")} #{metadata[:full_description]}" if choice
          SUITE.example(title, choice, Stopwatch::EXAMPLES) { super }
        end
      end

      # Prepended to the class of `before` hooks, whether of an example, a group or the suite.
      module Before
        def run(target) = Hooks.run(self, target, "before", Stopwatch::BEFORE) { super }
      end

      # The same for `after` hooks.
      module After
        def run(target) = Hooks.run(self, target, "after", Stopwatch::AFTER) { super }
      end

      # The same for `around` hooks.
      module Around
        def execute_with(example, procsy)
          return super unless SUITE.whole?

          inner = procsy.wrap { Stopwatch.measure(Stopwatch::EXAMPLES) { procsy.call } }
          Stopwatch.measure(Stopwatch::AROUND) { super(example, inner) }
        end
      end

      class << self
        def install
          ::RSpec::Core::Configuration.prepend(Run)
          ::RSpec::Core::Example.prepend(Example)
          { BeforeHook: Before, AfterHook: After, AfterContextHook: After, AroundHook: Around }.each do |name, wrapper|
            ::RSpec::Core::Hooks.const_get(name).prepend(wrapper)
          end
        end

        # `profile:` metadata is true, false, or settings for DatadogProfiling.profile.
        def choice(metadata) = metadata.fetch(:profile) { SUITE.whole? }

        # The `target` of a group's hook is an instance of the group, and that of the suite's acts as an example.
        def run(hook, target, position, part, &)
          return Stopwatch.measure(part, &) if target.instance_of?(::RSpec::Core::Example)

          group = target.class.metadata if target.is_a?(::RSpec::Core::ExampleGroup)
          choice = choice(group || {})
          name = group ? "#{position}(:context) of #{group[:full_description]}" : "#{position}(:suite)"
          SUITE.hook(("#{Testing::Text.place(hook.block)} #{name}" if choice), choice, part, &)
        end
      end
    end
  end
end
