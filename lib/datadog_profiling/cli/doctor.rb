# frozen_string_literal: true

require_relative "../extension"
require_relative "../settings"
require_relative "../version"

module DatadogProfiling
  module CLI
    # `datadog-profiling doctor`: what the profiler would do in this environment, and whether that would work.
    class Doctor
      PROBE_SECONDS = 5
      HELP = <<~TEXT
        Usage: datadog-profiling doctor [--all]

        Shows the sampling mode that this Ruby gets, the settings in force and whether each
        destination answers. Run it with the application's environment. It sends no profile.

            -a, --all     Also list the settings that have their default
            -h, --help    Show this help

        Exits with 0 if all is well, and with 1 if it found a problem.
      TEXT
      MODES = {
        "signal" => "stacks are taken at the instant of each sample",
        "safe-point" => "stacks are taken at the next safe point after each sample",
        "fallback" => "stacks are taken at safe points, through Ruby's public calls alone"
      }.freeze

      def initialize(out:, env: ENV, **)
        @out = out
        @env = env
        @problems = []
      end

      # Returns the exit code.
      def call(argv)
        return @out.print(HELP).then { 0 } if argv.intersect?(%w[-h --help])

        unknown = (argv - %w[-a --all]).first
        raise UsageError, "invalid argument: #{unknown.inspect}" if unknown

        examine(all: argv.any?)
      end

      private

      def examine(all:)
        @settings = Settings.new(@env) { |problem| @problems << problem }
        config = @settings.export
        @out.puts("datadog-profiling #{VERSION} on #{RUBY_DESCRIPTION}")
        section("Profiler", profiler)
        section("Settings", settings(all) + unnecessary)
        section("Destinations", destinations(config))
        misspellings
        return @out.puts("", "No problems found.").then { 0 } if @problems.empty?

        section("Problems", @problems.uniq.zip)
        FAILED
      end

      # Each row is a list of cells. All but the last are aligned.
      def section(title, rows)
        @out.puts("", title)
        rows.each do |row|
          cells = row.each_with_index.map do |cell, column|
            cell.ljust(rows.filter_map { |other| other[column].size if column < other.size - 1 }.max || 0)
          end
          @out.puts("  #{cells.join("  ").scrub.gsub(/[[:cntrl:]]/, "?").rstrip}")
        end
        @out.flush
      end

      def profiler
        enabled = @settings[:enabled] ? "yes" : "no: set DD_PROFILING_ENABLED=true, or call Collector.start"
        sampling = @settings.sampling
        [["enabled", enabled], ["service", service], *mode(sampling)]
      end

      def service
        usual = @settings.tags.fetch("service", "the program's name")
        by_otlp = @settings.export[:destinations].filter_map { |place| place.dig(:attributes, "service.name") }
        [usual, *(by_otlp - [usual]).map { |name| "but #{name} over OTLP" }].join(", ")
      end

      def mode(sampling)
        unless Extension.load
          @problems << Extension.failure
          return [["mode", "none, without the native extension"]]
        end
        mode, notes = Native.probe(sampling).values_at(:mode, :notes)
        [["mode", [mode, MODES[mode]].compact.join(": ")], *notes.map { |note| ["note", note] }]
      end

      def settings(all)
        rows = Settings::Table::ALL.values.select { |row| all || in_force?(row) }.map do |row|
          [row.name.to_s, shown(row), @settings.origin(row.name) || "default"]
        end
        rows.empty? ? [["All have their default. --all lists them."]] : rows
      end

      def in_force?(row)
        @settings.consulted?(row.name) && @settings.origin(row.name)
      end

      def shown(row)
        value = @settings[row.name]
        return row.default || "-" unless @settings.origin(row.name)
        return "(hidden)" if row.type.secret

        case value
        when Hash then value.map { |pair| pair.join(":") }.join(",")
        when Float then value.to_s.delete_suffix(".0")
        else value.to_s
        end
      end

      def unnecessary
        (Settings::Table::UNNECESSARY & @env.keys).map { |variable| ["-", "not needed here", variable] }
      end

      def misspellings
        known = Settings::Table::ALL.values.flat_map(&:variables) + Settings::Table::UNNECESSARY
        # The support for tests reads its own variables.
        (@env.keys.map(&:scrub).grep(/\ADD_PROFIL(?!ING_(RSPEC|MINITEST))/i) - known).each do |name|
          guess = closest(name.upcase, known)
          @problems << "#{name} is not a setting.#{" Did you mean #{guess}?" if guess}"
        end
      end

      # A name with words left out, such as EXPERIMENTAL, or else one that is spelt much the same.
      def closest(name, known)
        fuller = known.select { |other| (name.split("_") - other.split("_")).empty? }
        return fuller.min_by { |other| other.sub("_EXPERIMENTAL", "").size } if fuller.any?

        dictionary = known.map(&:downcase) # The checker ranks its guesses badly if they have capitals.
        DidYouMean::SpellChecker.new(dictionary:).correct(name).first&.upcase if defined?(DidYouMean)
      end

      def destinations(config)
        return [["Not checked, without the native extension."]] unless Extension.load

        config[:destinations].filter_map { |destination| destination[:endpoint] }.each do |endpoint|
          endpoint[:timeout] = [endpoint[:timeout], PROBE_SECONDS].min
        end
        Native.probe_destinations(config).map do |answer|
          @problems << "Profiles would not reach #{answer[:destination]}." unless answer[:ok]
          [answer[:ok] ? "ok" : "FAILED", "#{answer[:destination]}: #{answer[:detail]}"]
        end
      end
    end
  end
end
