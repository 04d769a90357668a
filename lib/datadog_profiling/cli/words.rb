# frozen_string_literal: true

module DatadogProfiling
  module CLI
    # How the commands for running processes read their arguments and spell their figures.
    module Words
      SECONDS = { nil => 1, "ms" => 0.001, "s" => 1, "sec" => 1, "m" => 60, "min" => 60, "h" => 3600 }.freeze

      class << self
        def pid(arguments)
          raise UsageError, "name one process by its ID, which `datadog-profiling ps` lists" unless arguments.size == 1

          digits = arguments.first.b[/\A\s*(\d{1,9})\s*\z/, 1]
          digits ? digits.to_i : raise(UsageError, "#{arguments.first.inspect} is no process ID")
        end

        def seconds(text, range)
          number, unit = text.b.downcase.match(/\A\s*(\d*\.?\d+) ?([a-z]+)?\s*\z/)&.captures
          value = number.to_f * SECONDS[unit] if number && SECONDS.key?(unit)
          return value if range.cover?(value)

          raise OptionParser::InvalidArgument,
                "#{text} (a time such as 10s, from #{time(range.begin)} to #{time(range.end)})"
        end

        def time(seconds)
          return "#{(seconds * 1000).round} ms" if seconds < 1
          return "#{seconds.round(1).to_s.delete_suffix(".0")} s" if seconds < 120

          seconds < 7200 ? "#{(seconds / 60).floor} min" : "#{(seconds / 3600).floor} h"
        end

        def request(request) = "#{printable(request[:endpoint] || "(unnamed)")} for #{time(request[:seconds])}"

        def count(number, one, many = "#{one}s") = "#{number} #{number == 1 ? one : many}"

        # The application's text must not be able to steer a terminal.
        def printable(text) = text.dup.force_encoding(Encoding::UTF_8).scrub.gsub(/[[:cntrl:]]/, " ")
      end
    end
  end
end
