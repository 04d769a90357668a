# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Names a request after its controller action, as soon as that is known.
    module Rails
      # Prepended to ActionController::Metal. A subscriber would set all of Rails's notifying to work for each request.
      module Controller
        private

        def method_for_action(name)
          Context.offer_action(self.class.name, action_name, Work::FRAMEWORK)
          super
        end
      end

      # Included in ActionController::Live, which calls it on a thread of its own.
      module Live
        def process(...)
          work = Work.current
          work&.join
          super
        ensure
          work&.leave
        end
      end

      def self.attach_controllers
        ::ActionController::Metal.prepend(Controller)
        ::ActionController::Live.include(Live)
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
