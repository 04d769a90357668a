# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Calling a continuation rewrites a stack in place, so the signal handler must no longer walk.
    module Callcc
      def self.attach(_continuation) = Native.prepare_for_callcc
    end
  end
end
