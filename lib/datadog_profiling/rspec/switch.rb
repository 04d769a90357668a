# frozen_string_literal: true

require_relative "../log"
require_relative "../settings/enabled"

module DatadogProfiling
  module RSpec
    # Reads a variable that turns something on, spelled as the profiler's own settings may be.
    module Switch
      def self.on?(variable)
        typed = Settings.word(ENV.fetch(variable, ""))
        !typed.empty? && Settings::BOOLEANS.fetch(typed) do
          Log.warn("#{variable}=#{typed[0, 80].inspect} is not true or false, so it is off.")
          false
        end
      end
    end
  end
end
