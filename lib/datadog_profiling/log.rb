# frozen_string_literal: true

module DatadogProfiling
  # One-line messages on standard error.
  module Log
    @said = {}

    # Says each message once. Unlike Kernel#warn, it does not go through Warning, which applications make raise.
    def self.warn(message)
      return if @said.key?(message)

      @said[message] = true
      $stderr.write("[datadog-profiling] #{message}\n")
      nil
    rescue IOError, SystemCallError, Ractor::IsolationError
      nil
    end
  end
  private_constant :Log
end
