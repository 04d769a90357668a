# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Counts the requests of Net::HTTP by host and port.
    module NetHttp
      # Prepended to Net::HTTP. Other libraries wrap `request` and `connect` by an alias, which would call a prepended
      # method for ever, so this wraps the two methods beside those.
      module Client
        private

        def do_start = Operation.measure(Operation::HOST, "#{address}:#{port}", Operation::NO_DIALECT, 0) { super }

        def transport_request(*) = Operation.measure(Operation::HOST, "#{address}:#{port}") { super }
      end

      # Net::HTTP is no direct subclass of Object, but it is defined before its requests are.
      def self.attach(_request) = (::Net::HTTP.prepend(Client) if defined?(::Net::HTTP))
    end
  end
end
