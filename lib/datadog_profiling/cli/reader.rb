# frozen_string_literal: true

require_relative "../extension"
require_relative "../output_file"
require_relative "../query"
require_relative "../settings/types"
require_relative "command"
require_relative "progress"

module DatadogProfiling
  module CLI
    # A command that reads profiles. It has the filters that all of them share.
    class Reader < Command
      SECONDS = { nil => 1, "ms" => 0.001r, "s" => 1, "m" => 60, "h" => 3600 }.freeze
      DURATION = /\A\+?(\d+(?:\.\d+)?) ?(ms|s|m|h)?\z/
      DATE_AND_TIME = /\A(\d{4})-(\d\d)-(\d\d)(?:[T ](\d\d):(\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(Z|UTC|[+-]\d\d:?\d\d)?\z/i
      # No profile lasts the 31 years since which Unix times have been this large.
      UNIX_TIMES = (1_000_000_000..)

      private

      def define_type(parser, default = "cpu, or the file's own")
        option(parser, :type, "-t", "--type TYPE", "cpu, wall, allocations, bytes, heap, native, native-bytes,",
               "exceptions, or any sample type (#{default})")
      end

      def define_limit(parser, things = "rows")
        option(parser, :limit, "-n", "--limit N", Integer, "How many #{things}; 0 for all (20)", &:nonzero?)
        option(parser, :json, "--json", "Print JSON, with costs in the unit of the sample type")
      end

      def define_source_root(parser, *more_help)
        help = "Where the application's files are now (the current folder)"
        option(parser, :source_root, "--source-root DIR", help, *more_help) do |folder|
          File.directory?(folder) ? folder : raise(Failure, "cannot read source from #{folder}: it is not a folder")
        end
      end

      def define_label_for_endpoints(parser)
        option(parser, :label, "-b", "--by label:KEY", "Put the values of a label in the place of endpoints") do |by|
          by[/\Alabel:(.+)/m, 1] || (raise OptionParser::InvalidArgument, by unless by == "endpoint")
        end
      end

      def define_filters(parser)
        parser.separator "\nFilters:"
        option(parser, :endpoint, "-e", "--endpoint NAME", "Only this endpoint or job; may be repeated") do |name|
          [*options[:endpoint], name]
        end
        option(parser, :request, "--request ID", "Only this one of the slowest requests")
        define_label(parser, :labels, "-l", "--label KEY=VALUE", "Only samples with this label; may be repeated")
        define_label(parser, :without_labels, "--without-label KEY=VALUE", "Only samples without it")
        option(parser, :from, "--from TIME", "Since 2030-01-31T09:00Z, or 90s into the run") { |text| moment(text) }
        option(parser, :to, "--to TIME", "Until then") { |text| moment(text) }
        option(parser, :focus, "--focus PATTERN", "Only stacks with a method or file that matches this regexp")
        option(parser, :ignore, "--ignore PATTERN", "Only stacks without one")
        option(parser, :app_root, "--app-root DIR", "Where the application's own code was, if not as recorded")
        parser.separator ""
      end

      def define_label(parser, name, *declaration)
        option(parser, name, *declaration) do |pair|
          key, value = pair.split("=", 2)
          raise OptionParser::InvalidArgument, pair if value.nil? || key.empty?

          options.fetch(name, {}).merge(key => [value]) { |_, known, added| known + added }
        end
      end

      def moment(text)
        if (match = DURATION.match(text))
          seconds = match[1].to_r * SECONDS.fetch(match[2])
          return !match[2] && UNIX_TIMES.cover?(seconds) ? Time.at(seconds) : seconds
        end
        *fields, seconds, zone = DATE_AND_TIME.match(text)&.captures || raise(ArgumentError)
        Time.new(*fields.map(&:to_i), seconds.to_r, zone&.upcase)
      rescue ArgumentError
        raise OptionParser::InvalidArgument, text
      end

      def selection = Query.selection(**options.slice(*Query::FILTERS))

      def output_format = options[:json] ? :json : :text

      def paths(arguments) = arguments.empty? ? raise(UsageError, "name a profile or a folder of profiles") : arguments

      # So that `top "$DD_PROFILING_OUTPUT_DIR"` finds the folder that the gem took that to mean.
      def located(path)
        return path if File.exist?(path) || Settings.clean(path).empty?

        meant = Settings::Types::PATH.reader.call(Settings.clean(path))
        File.exist?(meant) ? meant : path
      rescue ArgumentError
        path
      end

      # The block builds the command. Each input is a list of paths. Returns what Native.query does.
      def ask(*inputs, &)
        command = checked(&)
        raise Failure, Extension.failure unless Extension.load

        Native.prefer_huge_pages
        progress = Progress.new(err)
        inputs = inputs.map { |paths| paths.map { |path| located(path) } }
        Native.query(command, inputs) { |read, found, warnings| progress.update(read, found, warnings) }
      rescue ArgumentError => e
        raise Failure, e.message
      ensure
        progress&.finish
      end

      # Returns the exit code.
      def print_answer(input, &)
        out.write(ask(input, &).first)
        0
      end

      def checked
        yield
      rescue ArgumentError => e
        raise UsageError, e.message
      end

      # Fails before a long merge and not after it.
      def check_output(path)
        return if path == "-"
        raise Failure, "cannot write #{path}: it is a folder" if File.directory?(path)
        raise Failure, "cannot write #{path}: its folder does not exist" unless File.directory?(File.dirname(path))
      end

      def write(path, bytes)
        return out.binmode.write(bytes) if path == "-"

        OutputFile.write(path, bytes)
        err.puts "Wrote #{path}"
      end
    end
  end
end
