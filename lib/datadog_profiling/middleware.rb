# frozen_string_literal: true

require_relative "integrations"

module DatadogProfiling
  # Labels the samples of each request with its endpoint. Rails and Sinatra applications do not need it.
  #
  #   use DatadogProfiling::Middleware
  #
  # The application can name a request by setting `env["datadog_profiling.endpoint"]`.
  class Middleware
    def initialize(app)
      @app = app
    end

    def call(env) = Integrations::Rack.trace(env) { @app.call(env) }
  end
end
