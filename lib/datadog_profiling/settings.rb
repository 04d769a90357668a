# frozen_string_literal: true

require_relative "log"
require_relative "settings/destinations"
require_relative "settings/enabled"
require_relative "settings/table"

module DatadogProfiling
  # The settings in force: keywords, else what the datadog gem was told in code, else the environment as it was when
  # they were made, else defaults.
  #
  # Nothing here raises over a value. One that makes no sense gets a warning, and the next source is tried.
  class Settings
    # The names that OpenTelemetry has for Datadog's three main tags.
    TAG_ALIASES = {
      "deployment.environment" => "env", "deployment.environment.name" => "env",
      "service.name" => "service", "service.version" => "version"
    }.freeze

    # Warnings go to the block if there is one, and otherwise to the log.
    def initialize(env = ENV, **overrides, &on_warning)
      @on_warning = on_warning || Log.method(:warn)
      @program = $PROGRAM_NAME.to_s.dup
      @under_exec = !env["_DD_PROFILING_EXEC"].nil?
      @sources = Table::ALL.transform_values { |row| sources(row, env, overrides) }
      (overrides.keys - Table::ALL.keys).each { |name| warn("#{name}: is not a setting, and is ignored.") }
      configure({})
    end

    # The same, with these from the datadog gem in place of any earlier ones. Each is an origin and a value, by its
    # keyword. Returns itself if they are no news, or if the command line has said how to profile.
    def with(configured)
      return self if @under_exec

      configured = configured.merge(without_datadog(configured))
      texts = configured.transform_values { |origin, value| [origin, as_text(origin, value)] }
      texts.reject! { |_, (_, text)| text.empty? }
      texts == @configured ? self : dup.configure(texts)
    end

    # True if the datadog gem was told not to profile, and no other destination wants profiles.
    def switched_off? = @configured.key?(:agent_enabled) && export[:destinations].empty?

    def [](name) = resolve(name).first

    # The variable or keyword that gave the value, or nil for a default.
    def origin(name) = resolve(name).last

    # False for a setting that nothing has asked for, such as a proxy when no destination could use one.
    def consulted?(name) = @resolved.key?(name)

    # What the sampler needs.
    def sampling
      values = Table::SAMPLING.keys.to_h { |name| [name, self[name]] }
      values[:heap_enabled] ||= values[:retainers]
      values[:allocation_enabled] ||= values[:allocation_exact] || values[:retainers]
      if values[:heap_enabled] && !values[:allocation_enabled]
        warn("#{origin(:heap_enabled)} needs DD_PROFILING_ALLOCATION_ENABLED=true, so heap profiling is off.")
        values[:heap_enabled] = false
      end
      values
    end

    # What `export::Config` needs. It is kept, so that no forked job pays for it.
    def export
      @export ||= { upload_period: self[:upload_period], shutdown_timeout: self[:shutdown_timeout],
                    settings_id: object_id, destinations: Destinations.new(self).to_a }
    end

    # The user's tags, with service, env, version and git where they are set.
    def tags
      listed = self[:tags] || self[:resource_attributes] || {}
      listed = listed.transform_keys { |key| TAG_ALIASES.fetch(key.downcase, key) }
      named = { "service" => :service, "env" => :env, "version" => :version,
                "git.repository_url" => :git_repository_url, "git.commit.sha" => :git_commit_sha }
      repository = listed["git.repository_url"]&.then(&Types::REPOSITORY.reader)
      listed.merge({ "git.repository_url" => repository }, named.transform_values { |name| self[name] }.compact).compact
    end

    def service
      tags.fetch("service") do
        # Under RUBYOPT the settings are made before `bundle exec` has loaded the real program.
        program = File.basename(@program.b) == "bundle" ? $PROGRAM_NAME.to_s : @program
        name = Settings.clean(File.basename(program.b, ".*")).scrub
        name.empty? ? "ruby" : name
      end
    end

    def warn(message) = @on_warning.call(message)

    # The default one would show keys, in a console or in the message of an exception.
    def inspect = "#<#{self.class}>"

    protected

    def configure(configured)
      @configured = configured
      @resolved = {}
      @export = nil
      (Table::ALL.keys - Table::SHARED.keys - %i[enabled standby web_enabled]).each { |name| resolve(name) }
      self
    end

    private

    # Turning profiling off there keeps profiles from Datadog, unless the Collector was started by a call.
    def without_datadog(configured)
      origin, enabled = configured[:enabled]
      return {} if enabled != false || @sources[:enabled].key?("enabled:")

      { agent_enabled: [origin, false], agentless: [origin, false] }
    end

    def all_sources(name)
      origin, text = @configured[name]
      origin ? @sources[name].slice("#{name}:").merge({ origin => text }, @sources[name]) : @sources[name]
    end

    # What was typed for one setting, by origin, strongest first.
    def sources(row, env, overrides)
      given = row.variables.to_h { |variable| [variable, env[variable]] }
      given = { "#{row.name}:" => overrides[row.name] }.merge(given)
      given.compact.to_h { |origin, value| [origin, as_text(origin, value)] }.reject { |_, text| text.empty? }
    end

    def as_text(origin, value)
      text = value.is_a?(Hash) ? value.map { |pair| "#{pair.join("=")}," }.join : value.to_s
      Settings.clean(text.encoding.ascii_compatible? ? text : text.encode(Encoding::UTF_8))
    rescue StandardError
      warn("#{origin} cannot be read as text, and is ignored.")
      ""
    end

    def resolve(name)
      @resolved[name] ||= begin
        row = Table::ALL.fetch(name)
        value = nil
        origin, = all_sources(name).find { |source, text| !(value = read(row, source, text)).nil? }
        origin ? [value, origin] : [row.default && row.type.reader.call(row.default), nil]
      end
    end

    def read(row, origin, text)
      value = begin
        row.type.reader.call(text)
      rescue ArgumentError, EncodingError, SystemCallError
        nil
      end
      complain(row, origin, text) if value.nil?
      value
    end

    def complain(row, origin, text)
      # A URL that cannot be parsed may still hold a password or a token.
      shown = row.type.secret || text.b.match?(/[@?]/) ? "(hidden)" : text.scrub[0, 80].inspect
      setting = origin.end_with?(":") ? "#{origin} #{shown}" : "#{origin}=#{shown}"
      default = " The default is #{row.default}." if row.default
      warn("#{setting} is ignored: expected #{row.type.description}.#{default}")
    end
  end
end
