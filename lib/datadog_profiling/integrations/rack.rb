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

      # Stands for a response's body in every way, and finishes its request once that is closed.
      class Body
        def initialize(body, work)
          @body = body
          @work = work
        end

        def each(&) = @body.each(&)

        # From Rack 3, a body that gives its parts so closes itself, and is not closed again.
        def to_ary
          parts = @body.to_ary
          @work.finish if parts && (!@body.respond_to?(:closed?) || @body.closed?)
          parts
        end

        def close
          @body.close if @body.respond_to?(:close)
        ensure
          @work.finish
        end

        def respond_to?(name, all = false) = name == :close || @body.respond_to?(name, all) # rubocop:disable Style/OptionalBooleanParameter

        def method_missing(name, ...) = @body.__send__(name, ...) # rubocop:disable Style/MissingRespondToMissing
      end

      def self.attach(application) = application.prepend(Application)

      def self.trace(env)
        # Routers and error pages rewrite these.
        verb = env["REQUEST_METHOD"]
        path = env["PATH_INFO"]
        work = ours_to_finish = Context.start_work(UNROUTED, Work::PLACEHOLDER, false, path)
        work ||= Work.current&.tap { |outer| outer.path = path } or return yield

        response = yield
        return response unless ours_to_finish && streams?(response)

        work.responded!
        ours_to_finish = nil
        [response[0], response[1], Body.new(response[2], work)]
      ensure
        conclude(work, env, verb, path, response) if work
        ours_to_finish&.finish
      end

      # Servers treat an Array specially, and it has no code left to run. -1 means that the socket was taken over.
      def self.streams?(response) = response.is_a?(Array) && !response[2].is_a?(Array) && response[0] != -1

      def self.conclude(work, env, verb, path, response)
        id = env["action_dispatch.request_id"]
        return work.identify(id) if id && !env[ENDPOINT] && !work.wants?(Work::FRAMEWORK)

        Integrations.guard("naming a request") { offer_names(work, env, verb, path, response) }
      end
      private_class_method :streams?, :conclude

      class << self
        private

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

        # A controller is unnamed so far only if it finds its actions in a way of its own.
        def route(env)
          controller = env["action_controller.instance"]
          controller ? "#{controller.class.name}##{controller.action_name}" : env["sinatra.route"]
        end
      end
    end
  end
end
