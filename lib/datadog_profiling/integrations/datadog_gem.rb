# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Keeps the datadog gem's own profiler off, as the same variable enables both, and ties profiles to its traces.
    module DatadogGem
      WHAT = "switching off the datadog gem's profiler"
      NOTICE = "this profiler runs, and the datadog gem's is switched off; its tracing is unaffected. To run that " \
               "one instead, remove this gem or give it `require: false` in the Gemfile"

      # The gem builds one of these on first use, and again at each Datadog.configure.
      module Components
        def initialize(settings, *, **)
          Integrations.guard(WHAT) { DatadogGem.take_over(settings) if Lifecycle.running? }
          super
          # The tracer's runtime ID is now ours too.
          Lifecycle.refresh
        end
      end

      # Marks traces as having profiles.
      module Tracer
        private

        def profiling_enabled = Lifecycle.running? || super
      end

      class << self
        def attach_components(components) = components.prepend(Components)

        def attach_tracer(tracer) = tracer.prepend(Tracer)

        # This profiler has started, after the gem was loaded.
        def started
          Integrations.guard(WHAT) do
            next unless Lifecycle.running? && ::Datadog.configuration.profiling.enabled

            take_over(::Datadog.configuration)
            # Configuring again stops a profiler that has already started.
            ::Datadog.configure { nil } if ::Datadog.send(:components, allow_initialization: false)&.profiler
          end
        end

        def take_over(settings)
          return unless settings.profiling.enabled

          settings.profiling.enabled = false
          Log.warn(NOTICE)
        end
      end
    end
  end
end
