# frozen_string_literal: true

require_relative "../log"

module DatadogProfiling
  # The part of the settings that loads when profiling is off.
  class Settings
    # Spaces, a no-break space or a byte order mark, at either end.
    PADDING = /\A(?:\s|\xC2\xA0|\xEF\xBB\xBF)+|(?<!\s|\xC2\xA0)(?:\s|\xC2\xA0)+\z/n
    BOOLEANS = {
      "true" => true, "1" => true, "yes" => true, "on" => true, "y" => true, "t" => true, "enabled" => true,
      "false" => false, "0" => false, "no" => false, "off" => false, "n" => false, "f" => false, "disabled" => false
    }.freeze

    class << self
      def enabled?(env = ENV) = on?("DD_PROFILING_ENABLED", env, what: "profiling")

      # Reads a variable that turns something on.
      def on?(variable, env = ENV, what: "it")
        typed = word(env[variable].to_s)
        return false if typed.empty?

        BOOLEANS.fetch(typed) do
          Log.warn("#{variable}=#{typed[0, 80].inspect} is not true or false, so #{what} is off.")
          false
        end
      end

      # What was meant by `text`, without the padding and quotes that env files leave. It may be invalid UTF-8.
      def clean(text)
        bytes = text.b.gsub(PADDING, "")
        2.times { bytes = bytes[1..-2].gsub(PADDING, "") if bytes.match?(/\A(["']).*\1\z/mn) }
        bytes.force_encoding(Encoding::UTF_8)
      end

      # The same for a value that is no free text, so that letter case and a trailing comment mean nothing.
      def word(text)
        clean(clean(text).b.sub(/\s#.*/mn, "")).scrub.downcase
      end
    end
  end
  private_constant :Settings
end
