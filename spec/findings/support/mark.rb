# frozen_string_literal: true

require_relative "trial"

module PlantedFaults
  KINDS = %w[n_plus_one slow_query outside_call slow_view lock connection_pool exceptions gvl no_cpu gc leak bloat
             fragmentation hot_line slow_boot].freeze
  COMMENT = /# (fault|innocent): (\w+)(?: in ([\w#]+))?(?:, never (\w+))?/

  # A line of the application that ends in one of these comments:
  #
  #   fault: KIND                 The endpoint is the action or job around the line. An initializer has none.
  #   fault: KIND in ENDPOINT     This form is for a model or a view.
  #   fault: KIND, never OTHER    The line also looks like a fault of the other kind.
  #   innocent: KIND              The line only looks like a fault of this kind.
  Mark = Struct.new(:role, :kind, :endpoint, :never, :file, :line) do
    def self.all
      @all ||= Dir.glob("**/*.{rb,erb}", base: Trial::APP).flat_map do |file|
        lines = File.readlines(File.join(Trial::APP, file))
        lines.each_with_index.filter_map do |text, at|
          role, kind, endpoint, never = text.match(COMMENT)&.captures
          new(role, kind, endpoint || endpoint_at(lines.take(at).join), never, file, at + 1) if role
        end
      end
    end

    def self.faults = all.select { _1.role == "fault" }

    def self.innocents = all - faults

    # The action or job in which this source ends.
    def self.endpoint_at(source)
      controller = source[/^class (\w+Controller)\b/, 1]
      controller ? "#{controller}##{source.scan(/^ *def (\w+)/).flatten.last}" : source[/^class (\w+Job)\b/, 1]
    end

    def scenario = { "leak" => "memory", "bloat" => "memory", "fragmentation" => "fragmentation" }.fetch(kind, "time")

    def at?(finding) = finding.values_at(:file, :line) == [file, line]

    def to_s = "#{kind} in #{endpoint || file}"
  end
end
