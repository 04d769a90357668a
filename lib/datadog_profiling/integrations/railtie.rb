# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Works before or after the application has initialized, as the profiler may start in a worker's boot hook.
    class Railtie < ::Rails::Railtie
      # Not in the middleware stack: that is frozen once built, and others put their middleware ahead of the first.
      ::Rails::Application.include(Rack::Application)

      ::ActiveSupport.on_load(:action_controller, yield: true, run_once: true) do
        Integrations.guard("attaching to Action Controller") { Rails.attach_controllers }
      end

      config.after_initialize { Lifecycle.refresh }
    end
  end
end
