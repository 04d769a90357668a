# frozen_string_literal: true

require_relative "../collector"
require_relative "datadog_settings"

module DatadogProfiling
  module Integrations
    # Takes the place of the datadog gem's own profiler: follows that gem's settings, keeps its profiler off, and ties
    # profiles to its traces.
    module DatadogGem
      FOLLOWING = "reading the datadog gem's settings"
      SWITCHING = "switching off the datadog gem's profiler"
      NOTICE = "this profiler runs, and the datadog gem's is switched off; its tracing is unaffected. To run that " \
               "one instead, remove this gem or give it `require: false` in the Gemfile"

      # What the application has made `c.profiling.enabled`, and what that was when last acted on.
      @wish = @granted = nil
      @building = false

      # The gem builds one of these on first use, and again at each Datadog.configure.
      module Components
        def initialize(settings, *, **)
          DatadogGem.building(settings)
          super
          # The tracer's runtime ID is now ours too.
          Lifecycle.refresh if Loader.loaded?
        end
      end

      # Extends `c.profiling`, to tell the application's choice from our switching it off.
      module Switch
        def enabled=(value)
          super
          DatadogGem.wish = value
        end
      end

      # Marks traces as having profiles.
      module Tracer
        private

        def profiling_enabled = Collector.running? || super
      end

      # Prepended to the singleton class of Datadog::Profiling.
      module Api
        def enabled? = super || Collector.running?

        def start_if_enabled = super || Collector.running?

        def wait_until_running(...) = (enabled? && Collector.running?) || super
      end

      class << self
        attr_writer :wish

        def attach_components(components)
          components.prepend(Components)
          ::Datadog::Profiling.singleton_class.prepend(Api) if defined?(::Datadog::Profiling)
        end

        def attach_tracer(tracer) = tracer.prepend(Tracer)

        # For `Settings#with`. The gem keeps each option as it was first read, so none is read before its first use.
        def configured
          found = Integrations.guard(FOLLOWING, "profiles go by the variables alone") do
            next unless @building || components

            watch_switch(::Datadog.configuration)
            DatadogSettings.read(::Datadog.configuration)
          end
          { **found.to_h, enabled: ["c.profiling.enabled", @wish] }.reject { |_, (_, value)| value.nil? }
        end

        def building(settings)
          @building = true
          follow
          Integrations.guard(SWITCHING) { take_over(settings) if Collector.running? }
        ensure
          @building = false
        end

        # Only a change to true starts the profiler, so that `Collector.stop` outlasts the next Datadog.configure.
        def follow
          found = configured
          starts = @wish && !@granted
          @granted = @wish
          return Lifecycle.follow(found) if Collector.running?

          Lifecycle.start({}) if starts && Loader.load
        end

        # This profiler has started, after the gem was loaded.
        def started
          Integrations.guard(SWITCHING) do
            @granted = @wish
            next unless Collector.running? && components && ::Datadog.configuration.profiling.enabled

            take_over(::Datadog.configuration)
            # Configuring again stops a profiler that has already started, unless that is under way.
            ::Datadog.configure { nil } if !@building && components.profiler
          end
        end

        private

        def components = ::Datadog.send(:components, allow_initialization: false)

        def take_over(settings)
          return unless settings.profiling.enabled

          watch_switch(settings)
          wish = @wish
          settings.profiling.enabled = false
          @wish = wish
          Log.warn(NOTICE)
        end

        def watch_switch(settings)
          return if settings.profiling.is_a?(Switch)

          @wish = DatadogSettings.chosen(settings, "profiling.enabled")
          settings.profiling.extend(Switch)
        end
      end
    end
  end
end
