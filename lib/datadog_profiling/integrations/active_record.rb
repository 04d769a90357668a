# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Counts queries, from the notification that Rails's own log is written from.
    module ActiveRecord
      # It adds `start` and `finish`.
      extend Native::QuerySubscriber

      def self.attach(_base) = ::ActiveSupport::Notifications.subscribe("sql.active_record", self)

      # A query of `load_async` is told of when its result is taken. Both times are in milliseconds.
      def self.publish_event(event)
        Integrations.guard("counting a query") do
          payload = event.payload
          time, waited = [event.duration, payload[:lock_wait]].map { |ms| (ms.to_f.abs * 1e6).to_i }
          Native.add_operation(kind(payload), payload[:sql], dialect(payload[:connection]), time, waited)
        end
      end

      def self.kind(payload)
        return "cached query" if payload[:cached]

        payload[:name] == "SCHEMA" ? "schema query" : Operation::QUERY
      end

      def self.dialect(connection)
        Operation::DIALECTS[connection&.adapter_name] || Operation::NO_DIALECT
      rescue NoMethodError
        Operation::NO_DIALECT
      end
      private_class_method :kind, :dialect
    end
  end
end
