# frozen_string_literal: true

module DatadogProfiling
  module Web
    # A Rack request as it came, before routers and error pages have rewritten it.
    class Request
      ASSET = /\.(?:css|m?js|map|png|jpe?g|gif|svg|webp|avif|ico|woff2?|ttf|otf|eot|webmanifest)\z/i
      RESCUED = "datadog_profiling.rescued"

      # Rails's own error page in development does not leave its error in the request.
      def self.watch_errors
        return unless defined?(::ActionDispatch::DebugExceptions.register_interceptor)

        ::ActionDispatch::DebugExceptions.register_interceptor { |request, error| request.env[RESCUED] = error }
      end

      # `page` is the part of the path after /_profiling, or nil for a path of the application's.
      attr_reader :env, :verb, :page

      def initialize(env)
        @env = env
        @verb = self["REQUEST_METHOD"]
        @mount = self["SCRIPT_NAME"].chomp("/")
        @path = self["PATH_INFO"]
        @page = @path.delete_prefix(ROOT).chomp("/") if @path == ROOT || @path.start_with?("#{ROOT}/")
      end

      # As bytes, since a client can send any. It is empty where the request has none.
      def [](key) = env[key].to_s.b

      def path = @mount + @path

      # Where the application is mounted, in a form that is safe in a link or a header and cannot name another host.
      def mount
        "/#{@mount}".squeeze("/").chomp("/").gsub(%r{[^\w/%.~@:+=-]}) { |byte| format("%%%02X", byte.ord) }
      end

      # The address of our list.
      def root = "#{mount}#{ROOT}"

      def controller = env["action_controller.instance"]

      # Only once the application has answered.
      def asset? = @path.match?(ASSET) && !controller && !env["sinatra.route"]

      # The error that a framework has turned into a page.
      def rescued = env[RESCUED] || env["action_dispatch.exception"] || env["sinatra.error"]
    end
  end
end
