# frozen_string_literal: true

require "optparse"
require_relative "version"

module DatadogProfiling
  # The `datadog-profiling` command.
  module CLI
    FAILED = 1
    MISUSED = 2
    REGRESSED = 3
    INTERRUPTED = 130

    # The arguments make no sense.
    class UsageError < StandardError; end

    # The arguments make sense, but the command cannot do what they ask.
    class Failure < StandardError; end

    COMMANDS = {
      "exec" => "Profile a Ruby command",
      "top" => "List the costliest methods, lines, gems, endpoints, queries, hosts or views",
      "source" => "Print the source of methods, with the cost beside each line",
      "summary" => "Say what is slow or large, and why",
      "report" => "Write an HTML report with a summary, a flame graph and a timeline",
      "diff" => "Show what grew and shrank between two runs",
      "convert" => "Convert to pprof, folded stacks, speedscope or the Firefox Profiler",
      "ps" => "List the running processes that have the gem on",
      "dump" => "Print where every thread of a running process is",
      "capture" => "Profile a running process for a while",
      "doctor" => "Check this Ruby, the settings and the destinations"
    }.freeze

    HELP = <<~TEXT.freeze
      Usage: datadog-profiling COMMAND [OPTIONS]

      #{COMMANDS.map { |name, summary| "  #{name.ljust(9)}#{summary}" }.join("\n")}

      For example:
        datadog-profiling exec --output profiles -- bundle exec rake import
        datadog-profiling summary profiles
        datadog-profiling top profiles --app --by line
        datadog-profiling source profiles 'Order#total'
        datadog-profiling report profiles --output report.html
        datadog-profiling capture 4242 --for 10s
        datadog-profiling top --live 4242

      `datadog-profiling COMMAND --help` lists a command's options, and `--version` prints the version.
    TEXT

    class << self
      # Returns the exit code.
      def call(argv, out: $stdout, err: $stderr)
        dispatch(argv.map { |argument| matchable(argument) }, out, err)
      rescue UsageError, OptionParser::ParseError => e
        help = ["datadog-profiling", *(argv.first if COMMANDS.key?(argv.first)), "--help"].join(" ")
        complain(err, "#{e.message}\nTry `#{help}`.", MISUSED)
      rescue Errno::EPIPE
        0
      rescue Failure, SystemCallError => e
        complain(err, e.message, FAILED)
      rescue Interrupt
        INTERRUPTED
      end

      private

      def dispatch(argv, out, err)
        case argv
        in [] then err.write(HELP).then { MISUSED }
        in ["-h" | "--help" | "help"] then out.write(HELP).then { 0 }
        in ["-h" | "--help" | "help", name, *] then dispatch([name, "--help"], out, err)
        in ["-v" | "--version" | "version", *] then out.write("datadog-profiling #{VERSION}\n").then { 0 }
        in ["top", *rest] if rest.any? { |word| word.match?(/\A--live(=|\z)/) }
          command("live", out, err).call(rest)
        in [name, *rest] if COMMANDS.key?(name) then command(name, out, err).call(rest)
        in [name, *] then raise UsageError, "#{name.inspect} is not one of #{COMMANDS.keys.join(", ")}"
        end
      end

      def command(name, out, err)
        require_relative "cli/#{name}"
        const_get(name.capitalize).new(out:, err:)
      end

      # A path may be any bytes, and matching a string that is invalid in its encoding raises.
      def matchable(argument)
        text = argument.dup.force_encoding(Encoding::UTF_8)
        text.valid_encoding? ? text : text.b
      end

      def complain(err, message, code)
        err.puts "datadog-profiling: #{message}"
        code
      end
    end
  end
  private_constant :CLI
end
