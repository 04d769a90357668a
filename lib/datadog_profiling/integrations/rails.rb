# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Names a request after its controller action, as soon as that is known.
    module Rails
      # Receives `process_action.action_controller`, which ActionController::Live sends from a thread of its own.
      module Subscriber
        def self.start(_event, _id, payload)
          work = Work.current or return
          work.offer("#{payload[:controller]}##{payload[:action]}", Work::FRAMEWORK)
          work.join
        end

        def self.finish(_event, _id, _payload) = Work.current&.leave
      end

      # Rails::Railtie may be too unfinished to subclass, so this waits for the application to be defined.
      def self.attach(_railtie)
        require "active_support/lazy_load_hooks"
        ::ActiveSupport.on_load(:before_configuration, yield: true) do
          Integrations.guard("attaching to Rails") { require_relative "railtie" }
        end
      end
    end
  end
end
