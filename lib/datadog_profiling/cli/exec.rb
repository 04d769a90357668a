# frozen_string_literal: true

require "shellwords"
require_relative "../extension"
require_relative "../settings"
require_relative "child"
require_relative "command"
require_relative "profile_folder"

module DatadogProfiling
  module CLI
    # `datadog-profiling exec`
    class Exec < Command
      BANNER = <<~TEXT
        Usage: datadog-profiling exec [OPTIONS] -- COMMAND...

        Runs COMMAND and profiles every Ruby process that it starts, with no change to a Gemfile.
        Profiles go to a folder and nowhere else. Signals and the exit status are COMMAND's own.

          datadog-profiling exec --allocations -- bundle exec rake import
      TEXT

      LIB = File.expand_path("../..", __dir__)
      FOLDER = "DD_PROFILING_OUTPUT_DIR"
      FINDINGS = 3
      NOT_EXECUTABLE = 126
      NOT_FOUND = 127
      FOLDER_ONLY = {
        "DD_PROFILING_ENABLED" => "true", "DD_PROFILING_AGENT_ENABLED" => "false", "DD_PROFILING_AGENTLESS" => nil,
        "DD_PROFILING_PYROSCOPE_URL" => nil, "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => nil,
        "OTEL_PROFILES_EXPORTER" => nil, "_DD_PROFILING_EXEC" => "1"
      }.freeze
      FLAGS = {
        allocations: %w[DD_PROFILING_ALLOCATION_ENABLED],
        heap: %w[DD_PROFILING_ALLOCATION_ENABLED DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED],
        retainers: %w[DD_PROFILING_HEAP_RETAINERS_ENABLED], native_memory: %w[DD_PROFILING_NATIVE_MEMORY_ENABLED],
        native: %w[DD_PROFILING_NATIVE_FRAMES_ENABLED], exceptions: %w[DD_PROFILING_EXCEPTION_ENABLED]
      }.freeze
      # The last profile's search for retainers counts against it.
      PATIENCE = "DD_PROFILING_SHUTDOWN_TIMEOUT"

      private

      def define(parser)
        option(parser, :output, "-o", "--output DIR", "Where to write (a new folder under tmp/profiles)")
        option(parser, :allocations, "--allocations", "Also profile allocations")
        option(parser, :heap, "--heap", "Also profile allocations and the live heap")
        option(parser, :retainers, "--retainers", "Also profile the live heap, and find what holds it")
        option(parser, :native_memory, "--native-memory", "Also profile the memory of C libraries")
        option(parser, :native, "--native", "Also show the C functions beneath C methods")
        option(parser, :exceptions, "--exceptions", "Also count exceptions, rescued ones too")
      end

      def parse(parser, argv) = parser.order(argv)

      def run(command)
        raise UsageError, "name a command to profile" if command.empty?

        folder = ProfileFolder.make(chosen_folder)
        earlier = profiles_in(folder)
        begin
          status = Child.new(environment(folder), command).run
        rescue SystemCallError => e
          err.puts "datadog-profiling: cannot run #{command.first}: #{e.class.new.message}"
          return e.is_a?(Errno::ENOENT) ? NOT_FOUND : NOT_EXECUTABLE
        end
        conclude(folder, profiles_in(folder) - earlier, earlier.size)
        Child.end_as(status)
      end

      # The one that the gem would use, as it was typed if a shell takes that to mean the same.
      def chosen_folder
        typed = [options[:output].to_s, Settings.clean(ENV.fetch(FOLDER, ""))].find { |path| !path.empty? } or return
        meant = Settings::Types::PATH.reader.call(typed)
        typed.b.match?(%r{\A~|(\A|/)\.\.(/|\z)}n) ? meant : typed
      rescue ArgumentError => e
        raise Failure, "cannot write to the folder #{typed}: #{e.message}"
      end

      def profiles_in(folder) = Dir.glob("*.pprof", base: folder)

      def environment(folder)
        path = File.expand_path(folder)
        # The gem would take a space at the end for padding.
        env = FOLDER_ONLY.merge(preload, FOLDER => Settings.clean(path).b == path.b ? path : "#{path}/")
        FLAGS.each { |flag, variables| variables.each { |variable| env[variable] = "true" } if options[flag] }
        env[PATIENCE] = ENV.fetch(PATIENCE, "120") if options[:retainers]
        env
      end

      # Bundler hides gems that are not in the Gemfile, but not a file that is required by its path or is on RUBYLIB.
      # RUBYOPT cannot quote a path with a space. A gem that was built from source has its binary in another folder.
      def preload
        feature = LIB.match?(/\s/) ? "datadog-profiling" : "#{LIB}/datadog-profiling"
        binaries = Gem.loaded_specs["datadog-profiling"]&.extension_dir if defined?(Gem)
        folders = [LIB, *binaries].select { |folder| File.directory?(folder) }.join(":")
        { "RUBYOPT" => append("RUBYOPT", "-r#{feature}", " "), "RUBYLIB" => append("RUBYLIB", folders, ":") }
      end

      def append(variable, value, separator) = [ENV.fetch(variable, ""), value].reject(&:empty?).join(separator)

      def conclude(folder, written, earlier)
        return err.puts(<<~TEXT) if written.empty?
          datadog-profiling: no profile is in #{folder} yet. The command ran no Ruby, was killed, or goes on as a daemon.
        TEXT

        beside = ", beside #{earlier} from before" if earlier.positive?
        err.write(findings(written.map { |name| File.join(folder, name) }))
        err.puts <<~TEXT
          datadog-profiling: wrote #{written.size} profile#{"s" if written.size > 1} to #{folder}#{beside}. Next:
            datadog-profiling summary #{folder.shellescape}
            datadog-profiling top #{folder.shellescape} --app --by line
            datadog-profiling report #{folder.shellescape} --output report.html
        TEXT
      rescue SystemCallError
        # A closed standard error must not change the exit status.
      end

      def findings(paths)
        return unless Extension.load

        text, = Native.query({ command: :summary, query: { limit: FINDINGS, is_brief: true }, format: :text }, [paths])
        "datadog-profiling: the largest findings\n\n#{text}\n" unless text.empty?
      rescue ArgumentError, RuntimeError, NoMemoryError, Interrupt => e
        "datadog-profiling: the profiles were not searched for findings: #{e.message}\n"
      end
    end
  end
end
