# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Counts templates, layouts and partials. A collection counts once for each of its items.
    module ActionView
      KIND = "view"
      EVENTS = %w[template layout partial collection].freeze
      COUNTS = (0...(2**32))

      class << self
        def attach(_base)
          EVENTS.each { |event| ::ActiveSupport::Notifications.subscribe("render_#{event}.action_view", self) }
        end

        def start(_event, _id, payload)
          Native.begin_operation(KIND, relative(payload[:identifier]), Operation::NO_DIALECT)
        end

        def finish(_event, _id, payload)
          count = payload[:count]
          Native.end_operation(KIND, count.is_a?(Integer) && COUNTS.cover?(count) ? count : 1)
        end

        private

        def relative(path)
          return "" unless path.is_a?(String)

          (path.ascii_only? ? path : path.b).delete_prefix(root)
        end

        def root = @root ||= "#{(::Rails.root if defined?(::Rails.root)) || Dir.pwd}/".b.freeze
      end
    end
  end
end
