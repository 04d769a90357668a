# frozen_string_literal: true

require_relative "types"

module DatadogProfiling
  class Settings
    # Every setting: its keyword, its type, its default as it would be typed, and its variables, of which the first
    # that is set wins. A spec holds docs/settings.md to this table.
    module Table
      include Types

      Row = Struct.new(:name, :type, :default, :variables)

      def self.rows(table)
        table.to_h { |name, (type, default, *variables)| [name, Row.new(name, type, default, variables)] }.freeze
      end

      def self.otlp(name)
        ["OTEL_EXPORTER_OTLP_PROFILES_#{name}", "OTEL_EXPORTER_OTLP_#{name}"]
      end
      private_class_method :rows, :otlp

      SAMPLING = rows(
        interval_ms: [Types.milliseconds(1..1000), "10", "DD_PROFILING_SAMPLE_INTERVAL_MS"],
        max_frames: [Types.integer(5..3000), "400", "DD_PROFILING_MAX_FRAMES"],
        show_classes: [BOOLEAN, "true", "DD_PROFILING_EXPERIMENTAL_SHOW_CLASSES_ENABLED"],
        allocation_enabled: [BOOLEAN, "false", "DD_PROFILING_ALLOCATION_ENABLED"],
        allocation_exact: [BOOLEAN, "false", "DD_PROFILING_ALLOCATION_EXACT_ENABLED"],
        heap_enabled: [BOOLEAN, "false", "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED"],
        heap_size_enabled: [BOOLEAN, "true", "DD_PROFILING_EXPERIMENTAL_HEAP_SIZE_ENABLED"],
        heap_sample_rate: [Types.integer(1..1_000_000), "1", "DD_PROFILING_EXPERIMENTAL_HEAP_SAMPLE_RATE"],
        retainers: [BOOLEAN, "false", "DD_PROFILING_HEAP_RETAINERS_ENABLED"],
        native_memory_enabled: [BOOLEAN, "false", "DD_PROFILING_NATIVE_MEMORY_ENABLED"],
        native_frames: [BOOLEAN, "false", "DD_PROFILING_NATIVE_FRAMES_ENABLED"],
        exception_enabled: [BOOLEAN, "false", "DD_PROFILING_EXCEPTION_ENABLED"],
        operations_enabled: [BOOLEAN, "true", "DD_PROFILING_OPERATIONS_ENABLED"],
        gc_enabled: [BOOLEAN, "true", "DD_PROFILING_GC_ENABLED"],
        gvl_enabled: [BOOLEAN, "true", "DD_PROFILING_GVL_ENABLED", "DD_PROFILING_PREVIEW_GVL_ENABLED"],
        endpoint_collection_enabled: [BOOLEAN, "true", "DD_PROFILING_ENDPOINT_COLLECTION_ENABLED"],
        overhead_target_percentage: [PERCENTAGE, "2", "DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE"],
        no_signals: [BOOLEAN, "false", "DD_PROFILING_NO_SIGNALS_WORKAROUND_ENABLED"],
        sighandler_sampling: [BOOLEAN, "true", "DD_PROFILING_SIGHANDLER_SAMPLING_ENABLED"],
        private_vm_access: [BOOLEAN, "true", "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED"],
        malloc_hooks: [BOOLEAN, "true", "DD_PROFILING_MALLOC_HOOKS_ENABLED"]
      )

      GENERAL = rows(
        enabled: [BOOLEAN, "false", "DD_PROFILING_ENABLED"],
        standby: [BOOLEAN, "false", "DD_PROFILING_STANDBY_ENABLED"],
        control_enabled: [BOOLEAN, "true", "DD_PROFILING_CONTROL_ENABLED"],
        web_enabled: [BOOLEAN, "false", "DD_PROFILING_WEB_ENABLED"],
        web_token: [SECRET_HEADER, nil, "DD_PROFILING_WEB_TOKEN"],
        service: [TEXT, nil, "DD_SERVICE", "OTEL_SERVICE_NAME"],
        env: [TEXT, nil, "DD_ENV"],
        version: [TEXT, nil, "DD_VERSION"],
        tags: [TAGS, nil, "DD_TAGS"],
        resource_attributes: [ATTRIBUTES, nil, "OTEL_RESOURCE_ATTRIBUTES"],
        git_repository_url: [REPOSITORY, nil, "DD_GIT_REPOSITORY_URL"],
        git_commit_sha: [TEXT, nil, "DD_GIT_COMMIT_SHA"]
      )

      DELIVERY = rows(
        upload_period: [Types.seconds(1..86_400), "60", "DD_PROFILING_UPLOAD_PERIOD"],
        upload_timeout: [Types.seconds(0.01..3600), "30", "DD_PROFILING_UPLOAD_TIMEOUT"],
        shutdown_timeout: [Types.seconds(0..3600), "2", "DD_PROFILING_SHUTDOWN_TIMEOUT"],
        compression: [COMPRESSION, nil, "DD_PROFILING_COMPRESSION"],
        output_dir: [PATH, nil, "DD_PROFILING_OUTPUT_DIR"],
        output_max_size: [SIZE, "1GB", "DD_PROFILING_OUTPUT_MAX_SIZE"],
        agent_enabled: [BOOLEAN, nil, "DD_PROFILING_AGENT_ENABLED"],
        agent_url: [AGENT_URL, nil, "DD_TRACE_AGENT_URL"],
        agent_host: [HOST, nil, "DD_AGENT_HOST"],
        agent_port: [Types.integer(1..65_535), nil, "DD_TRACE_AGENT_PORT"],
        agentless: [BOOLEAN, "false", "DD_PROFILING_AGENTLESS"],
        api_key: [SECRET_HEADER, nil, "DD_API_KEY"],
        site: [SITE, nil, "DD_SITE"],
        external_env: [HEADER, nil, "DD_EXTERNAL_ENV"],
        pyroscope_url: [URL, nil, "DD_PROFILING_PYROSCOPE_URL"],
        pyroscope_user: [TEXT, nil, "DD_PROFILING_PYROSCOPE_USER"],
        pyroscope_password: [SECRET, nil, "DD_PROFILING_PYROSCOPE_PASSWORD"],
        pyroscope_tenant: [HEADER, nil, "DD_PROFILING_PYROSCOPE_TENANT"],
        otlp_endpoint: [URL, nil, "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT"],
        otlp_exporter: [Types.choice("otlp", "none"), nil, "OTEL_PROFILES_EXPORTER"]
      )

      # Other software reads these too, so they are read, and complained of, only when a destination needs them.
      SHARED = rows(
        otlp_base_endpoint: [URL, "http://localhost:4318", "OTEL_EXPORTER_OTLP_ENDPOINT"],
        otlp_protocol: [Types.choice("http/protobuf"), "http/protobuf", *otlp("PROTOCOL")],
        otlp_headers: [HEADERS, nil, *otlp("HEADERS")],
        otlp_timeout_ms: [Types.milliseconds(10..3_600_000), nil, *otlp("TIMEOUT")],
        otlp_compression: [Types.choice("gzip", "none"), nil, *otlp("COMPRESSION")],
        otlp_certificate: [PATH, nil, *otlp("CERTIFICATE")],
        otlp_client_certificate: [PATH, nil, *otlp("CLIENT_CERTIFICATE")],
        otlp_client_key: [PATH, nil, *otlp("CLIENT_KEY")],
        https_proxy: [URL, nil, "DD_PROXY_HTTPS", "https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"],
        http_proxy: [URL, nil, "DD_PROXY_HTTP", "http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"],
        no_proxy: [TEXT, nil, "DD_PROXY_NO_PROXY", "no_proxy", "NO_PROXY"],
        ssl_cert_file: [PATH, nil, "SSL_CERT_FILE"],
        ssl_cert_dir: [TEXT, nil, "SSL_CERT_DIR"]
      )

      ALL = GENERAL.merge(SAMPLING, DELIVERY, SHARED).freeze

      # Datadog's profiler reads these. Here they have nothing to do, whatever their value.
      UNNECESSARY = %w[
        DD_PROFILING_DIR_INTERRUPTION_WORKAROUND_ENABLED
        DD_PROFILING_EXPERIMENTAL_USE_SYSTEM_DNS
        DD_PROFILING_HEAP_CLEAN_AFTER_GC_ENABLED
        DD_PROFILING_NATIVE_FILENAMES_ENABLED
        DD_PROFILING_PREVIEW_OTEL_CONTEXT_ENABLED
        DD_PROFILING_SHUTDOWN_ON_EXEC_ENABLED
        DD_PROFILING_SKIP_MYSQL2_CHECK
        DD_PROFILING_TIMELINE_ENABLED
      ].freeze
    end
  end
end
