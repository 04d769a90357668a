# frozen_string_literal: true

require "active_support/notifications"

module DatadogProfiling
  module Integrations
    # Works before or after the application has initialized, as the profiler may start in a worker's boot hook.
    class Railtie < ::Rails::Railtie
      # Not in the middleware stack: that is frozen once built, and others put their middleware ahead of the first.
      ::Rails::Application.include(Rack::Application)

      ::ActiveSupport::Notifications.subscribe("process_action.action_controller", Rails::Subscriber)

      config.after_initialize { Lifecycle.refresh }
    end
  end
end
