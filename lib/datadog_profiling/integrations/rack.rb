# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Follows a Rack request from its start until its response body is closed.
    module Rack
      ENDPOINT = "datadog_profiling.endpoint"
      UNROUTED = "(not yet routed)"

      # For the class of a Rack application.
      module Application
        def call(env) = Rack.trace(env) { super }
      end

      class << self
        def attach(application) = application.prepend(Application)

        def trace(env)
          own = Work.start(UNROUTED, Work::PLACEHOLDER)
          work = own || Work.current
          return yield unless work

          # Routers and error pages rewrite these.
          verb = env["REQUEST_METHOD"]
          path = work.path = env["PATH_INFO"]
          response = yield
          own && streams?(response) ? finish_on_close(response, own) : response
        ensure
          Integrations.guard("naming a request") { offer_names(work, env, verb, path, response) } if work
          own.finish if own && !own.responded?
        end

        private

        # Servers treat an Array specially, and it has no code left to run. -1 means that the socket was taken over.
        def streams?(response)
          response.is_a?(Array) && !response[2].is_a?(Array) && response[0] != -1 && defined?(::Rack::BodyProxy)
        end

        def finish_on_close((status, headers, body), work)
          work.responded!
          [status, headers, ::Rack::BodyProxy.new(body) { work.finish }]
        end

        def offer_names(work, env, verb, path, response)
          work.identify(request_id(env, response))
          work.offer(env[ENDPOINT]&.to_s, Work::EXPLICIT)
          work.offer(route(env), Work::FRAMEWORK) if work.wants?(Work::FRAMEWORK)
          return unless work.wants?(Work::PATH)

          work.offer(PathName.for(verb, path, (response[0] if response.is_a?(Array))), Work::PATH)
        end

        # Rails makes an ID where the request has none, and so may a middleware.
        def request_id(env, response)
          id = env["action_dispatch.request_id"] || env["HTTP_X_REQUEST_ID"]
          return id if id

          headers = response[1] if response.is_a?(Array)
          headers["x-request-id"] || headers["X-Request-Id"] if headers.is_a?(Hash)
        end

        # A controller is unnamed so far only if it is a bare ActionController::Metal, which sends no notifications.
        def route(env)
          controller = env["action_controller.instance"]
          controller ? "#{controller.class.name}##{controller.action_name}" : env["sinatra.route"]
        end
      end
    end
  end
end
