# frozen_string_literal: true

require_relative "../version"
require_relative "endpoint"

module DatadogProfiling
  class Settings
    # Works out where profiles go, in the shape of `export::destinations::DestinationConfig`.
    class Destinations
      AGENT_SOCKET = "/var/run/datadog/apm.socket"
      AGENT_SETTINGS = %i[agent_url agent_host agent_port].freeze
      AGENT_ROUTE = "/profiling/v1/input"
      STARTED = Time.now.utc.freeze
      OTLP_NAMES = {
        "service" => "service.name", "version" => "service.version", "env" => "deployment.environment.name",
        "git.repository_url" => "vcs.repository.url.full", "git.commit.sha" => "vcs.ref.head.revision"
      }.freeze

      def initialize(settings)
        @settings = settings
        @endpoint = Endpoint.new(settings)
      end

      def to_a
        others = [folder, pyroscope, otlp].compact
        datadog = agentless || (agent if agent_wanted?(others))
        all = [*others, datadog].compact
        settings.warn("#{settings.origin(:agent_enabled)} leaves no destination, so profiles go nowhere.") if all.empty?
        all
      end

      # Where the agent is taken to be, if no destination at all was asked for.
      def presumed_agent
        return if AGENT_SETTINGS.any? { |name| settings[name] } || !settings[:agent_enabled].nil?
        return unless settings.export[:destinations].map { |destination| destination[:kind] } == ["agent"]

        default_agent.then { |place| place.is_a?(String) ? place : place.origin.delete_prefix("http://") }
      end

      private

      attr_reader :settings, :endpoint

      def folder
        path = settings[:output_dir] or return
        { kind: "folder", path: path.bytes, max_bytes: settings[:output_max_size],
          compression: settings[:compression] || "gzip" }
      end

      def agent_wanted?(others)
        return settings[:agent_enabled] unless settings[:agent_enabled].nil?

        others.empty? || AGENT_SETTINGS.any? { |name| settings[name] }
      end

      # The agent is near by, so it is never reached through a proxy.
      def agent
        place = settings[:agent_url] || default_agent
        socket = place if place.is_a?(String)
        url = Url.parse(socket ? "localhost" : place.origin)
        datadog("agent", endpoint.direct(url, AGENT_ROUTE, headers: datadog_headers).merge(socket:))
      end

      def default_agent
        host = settings[:agent_host]
        port = settings[:agent_port]
        return AGENT_SOCKET if host.nil? && port.nil? && File.exist?(AGENT_SOCKET)

        Url.parse("#{host || "127.0.0.1"}:#{port || 8126}")
      end

      def agentless
        return unless settings[:agentless]

        missing = { "DD_API_KEY" => :api_key, "DD_SITE" => :site }.reject { |_, name| settings[name] }.keys
        unless missing.empty?
          settings.warn("#{settings.origin(:agentless)} is ignored: it needs #{missing.join(" and ")}.")
          return
        end
        url = Url.parse("https://intake.profile.#{settings[:site]}")
        key = { "dd-api-key" => settings[:api_key] }
        datadog("agentless", endpoint.proxied(url, "/api/v2/profile", headers: datadog_headers, secret_headers: key))
      end

      # The intake is not known to accept another origin, so this names the library whose format the upload has.
      def datadog_headers
        { "dd-evp-origin" => "dd-trace-rb", "dd-evp-origin-version" => VERSION,
          "user-agent" => "DDProf/#{VERSION} datadog-profiling/#{VERSION}",
          "datadog-external-env" => settings[:external_env] }.compact
      end

      def datadog(kind, place)
        tags = settings.tags.merge("runtime_engine" => RUBY_ENGINE, "runtime_platform" => RUBY_PLATFORM)
        { kind:, endpoint: place, compression: settings[:compression] || "zstd",
          tags:, process_tags: process_tags(tags), info: info(tags) }
      end

      # The extension gives the values their final form.
      def process_tags(tags)
        { **entrypoint, "entrypoint.type" => "script", "rails.application" => rails_application,
                        "svc.user" => ("true" if tags.key?("service")) }.compact
      end

      def entrypoint
        program = File.expand_path($PROGRAM_NAME.to_s.b, Dir.pwd.b)
        paths = { "entrypoint.name" => program, "entrypoint.basedir" => File.dirname(program),
                  "entrypoint.workdir" => Dir.pwd.b }
        paths.transform_values { |path| File.basename(path).delete_prefix("/") }
      rescue ArgumentError, SystemCallError
        {}
      end

      # `Rails.application` would make the application, if it has only been defined so far.
      def rails_application
        ::Rails.app_class&.module_parent_name&.underscore if defined?(::Rails.app_class)
      rescue StandardError
        nil
      end

      def info(tags)
        gc_tuning = ENV.select { |name, _| name.start_with?("RUBY_GC_") }
        { runtime: { engine: RUBY_ENGINE, version: RUBY_VERSION, platform: RUBY_PLATFORM, gc_tuning: },
          application: tags.slice("env", "version").merge(start_time: STARTED.strftime("%FT%TZ")),
          profiler: { name: "datadog-profiling", version: VERSION,
                      settings: Table::SAMPLING.keys.to_h { |name| [name, settings[name]] } } }
      end

      def pyroscope
        url = settings[:pyroscope_url] or return
        credentials = [settings[:pyroscope_user], settings[:pyroscope_password]]
        credentials = credentials.zip(url.credentials || []).map { |named, inline| named || inline }
        place = endpoint.proxied(url, "/push.v1.PusherService/Push",
                                 headers: { "x-scope-orgid" => settings[:pyroscope_tenant] }.compact,
                                 credentials: (credentials if credentials.any?))
        { kind: "pyroscope", endpoint: place, compression: gzip_or_none, tags: settings.tags }
      end

      # The general endpoint alone is no request for profiles: many set it for traces.
      def otlp
        exporter = settings[:otlp_exporter]
        return if exporter == "none" || (exporter.nil? && settings[:otlp_endpoint].nil?)

        settings[:otlp_protocol] # Warns of any other protocol.
        { kind: "otlp", endpoint: otlp_endpoint, attributes: otlp_attributes,
          compression: settings[:otlp_compression] || gzip_or_none }
      end

      def otlp_endpoint
        url = settings[:otlp_endpoint] || settings[:otlp_base_endpoint]
        route = "/v1development/profiles" if settings[:otlp_endpoint].nil? || url.bare?
        place = endpoint.proxied(url, route, secret_headers: settings[:otlp_headers] || {})
        place.merge({ tls: place[:tls].merge(otlp_tls), timeout: settings[:otlp_timeout_ms]&.fdiv(1000) }.compact)
      end

      def otlp_tls
        { root_file: settings[:otlp_certificate], client_certificate: settings[:otlp_client_certificate],
          client_key: settings[:otlp_client_key] }.compact
      end

      # OpenTelemetry's traces carry its attributes, so those beat DD_TAGS. Only a setting of its own beats them.
      def otlp_attributes
        # The tags have this URL without its password.
        listed = (settings[:resource_attributes] || {}).except("git.repository_url")
        listed = { OTLP_NAMES["env"] => listed["deployment.environment"] }.compact.merge(listed)
        named = OTLP_NAMES.to_h { |tag, name| [name, settings[tag.tr(".", "_").to_sym]] }.compact
        settings.tags.except("service").transform_keys(OTLP_NAMES).merge(listed, named)
      end

      # For the backends that do not read zstd.
      def gzip_or_none
        wanted = settings[:compression]
        wanted.nil? || wanted.start_with?("zstd") ? "gzip" : wanted
      end
    end
  end
end
