# frozen_string_literal: true

require_relative "environment"
require_relative "exchange"
require_relative "locality"
require_relative "pages"
require_relative "recording"
require_relative "request"
require_relative "store"
require_relative "token"

module DatadogProfiling
  module Web
    # Decides what becomes of a request: it gets one of our pages, is recorded, or passes untouched.
    class Front
      # Marks a request that an outer layer has seen, in its environment and in its fiber.
      SEEN = "datadog_profiling.web"
      INSIDE = :datadog_profiling_web

      def initialize(settings)
        @settings = settings
        @token = settings[:web_token]&.then { |text| Token.new(text) }
        @obstacle = Environment.obstacle unless @token
        Log.warn("#{ROOT} is off, because #{@obstacle}. Outside development, set DD_PROFILING_WEB_TOKEN.") if @obstacle
        @store = Store.new([ProcessInfo.current(settings)[:app_root], *Environment.names.values, settings[:web_token]])
        @pages = Pages.new(@store)
        Request.watch_errors unless @obstacle
      end

      # The block calls the application. It is given the recording to open first, if there is one.
      def call(env, &)
        return yield if @obstacle || env[SEEN] || Thread.current[INSIDE]

        begin
          env[SEEN] = Thread.current[INSIDE] = true
          answer(Request.new(env), &)
        ensure
          Thread.current[INSIDE] = nil
          env.delete(SEEN)
        end
      end

      private

      def answer(request, &)
        Exchange.end_overdue
        welcome = Web.contain("check a token") { @token.exchange(request) } if @token && request.page
        return welcome if welcome
        return yield unless Web.contain("check a request") { (@token || Locality).admits?(request) }
        return @pages.call(request) if request.page
        return yield unless Web.contain("keep requests") { @store.prepare }

        Exchange.new(request, Recording.new(@settings), @store, personal: !@token.nil?).run(&)
      end
    end
  end
end
