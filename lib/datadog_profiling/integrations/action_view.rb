# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Counts templates, layouts and partials. A collection counts once for each of its items.
    module ActionView
      KIND = "view"
      EVENTS = %w[template layout partial collection].freeze
      COUNTS = (0...(2**32))

      def self.attach(_base)
        EVENTS.each { |event| ::ActiveSupport::Notifications.subscribe("render_#{event}.action_view", self) }
      end

      def self.start(_event, _id, payload) = Native.begin_view(payload[:identifier], root)

      def self.finish(_event, _id, payload)
        count = payload[:count]
        Native.end_operation(KIND, count.is_a?(Integer) && COUNTS.cover?(count) ? count : 1)
      end

      def self.root = @root ||= "#{(::Rails.root if defined?(::Rails.root)) || Dir.pwd}/".freeze
      private_class_method :root
    end
  end
end
