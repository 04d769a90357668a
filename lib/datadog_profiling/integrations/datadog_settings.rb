# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Reads what the datadog gem was told other than by variables: in Datadog.configure, by its Rails integration, or
    # in the agent's application_monitoring.yaml.
    module DatadogSettings
      # Our settings, and that gem's names for them.
      OPTIONS = {
        service: "service", env: "env", version: "version", tags: "tags", api_key: "api_key", site: "site",
        external_env: "container.external_env",
        allocation_enabled: "profiling.allocation_enabled",
        upload_timeout: "profiling.upload.timeout_seconds",
        upload_period: "profiling.advanced.upload_period_seconds",
        interval_ms: "profiling.advanced.experimental_cpu_sampling_interval_ms",
        max_frames: "profiling.advanced.max_frames",
        show_classes: "profiling.advanced.experimental_show_classes_enabled",
        heap_enabled: "profiling.advanced.experimental_heap_enabled",
        heap_size_enabled: "profiling.advanced.experimental_heap_size_enabled",
        heap_sample_rate: "profiling.advanced.experimental_heap_sample_rate",
        gc_enabled: "profiling.advanced.gc_enabled",
        gvl_enabled: "profiling.advanced.gvl_enabled",
        endpoint_collection_enabled: "profiling.advanced.endpoint.collection.enabled",
        overhead_target_percentage: "profiling.advanced.overhead_target_percentage",
        no_signals: "profiling.advanced.no_signals_workaround_enabled",
        sighandler_sampling: "profiling.advanced.sighandler_sampling_enabled"
      }.freeze
      AGENT_OPTIONS = %w[agent.host agent.port agent.use_ssl agent.uds_path].freeze

      class << self
        # For each of our settings, that gem's name for it and the value, or nil.
        def read(settings)
          found = OPTIONS.transform_values { |path| ["c.#{path}", plain(chosen(settings, path))] }
          found.merge(agent_url: ["c.agent", agent_url(settings)])
        end

        # Nil for a default, for an option that this version lacks, and for a variable, which we read ourselves.
        def chosen(settings, path)
          *groups, name = path.split(".").map(&:to_sym)
          group = groups.reduce(settings) { |outer, inner| outer.public_send(inner) if outer.respond_to?(inner) }
          return unless group.respond_to?(:option_defined?) && group.option_defined?(name)

          group.get_option(name) unless group.using_default?(name) || variable?(group.options.fetch(name))
        rescue ArgumentError
          nil # A variable that it cannot read, and we may.
        end

        private

        # Older versions do not tell variables from code.
        def variable?(option)
          ranks = option.class::Precedence
          ranks.const_defined?(:ENVIRONMENT) && option.send(:precedence_set).equal?(ranks::ENVIRONMENT)
        end

        # Lists of tags have no way to escape a comma.
        def plain(value)
          return value.to_a.to_h { |pair| pair.map { |part| part.to_s.tr(",", "_") } } if value.is_a?(Hash)

          value unless value == :auto
        end

        # The gem mixes these options with variables and defaults, and profiles must go where traces go.
        def agent_url(settings)
          return if AGENT_OPTIONS.none? { |path| chosen(settings, path) }

          agent = ::Datadog::Core::Configuration::AgentSettingsResolver.call(settings, logger: nil)
          return "unix://#{agent.uds_path}" if agent.uds_path

          "http#{"s" if agent.ssl}://#{agent.hostname.to_s.sub(/\A\h*:.*/) { "[#{_1}]" }}:#{agent.port}"
        end
      end
    end
  end
end
