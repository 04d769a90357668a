# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Names a request after its Grape route, whether the API is mounted in another application or stands alone.
    module Grape
      # Prepended to Grape::Router.
      module Router
        def call(env)
          Rack.trace(env) do
            response = super
          ensure
            Integrations.guard("naming a request") { Grape.offer_name(env, response) }
          end
        end
      end

      class << self
        def attach(router) = router.prepend(Router)

        def offer_name(env, response)
          route = env["grape.routing_args"]&.[](:route_info)
          return if route.nil? || passes?(response)

          name = "#{PathName.verb(env["REQUEST_METHOD"])} #{path(route, env["api.version"])}"
          Work.current&.offer(name, Work::FRAMEWORK)
        end

        private

        # The route has declined the request, which the next application may take.
        def passes?(response) = response && response[1].values_at("X-Cascade", "x-cascade").include?("pass")

        # Grape notes the version that was asked for only once it has found that among the API's.
        def path(route, asked)
          pattern = route.pattern.origin
          version = Array(route.version).first or return pattern

          version = (asked || version).to_s
          pattern.match?(%r{/:version\b}) ? pattern.sub(/:version\b/) { version } : "#{pattern} (#{version})"
        end
      end
    end
  end
end
