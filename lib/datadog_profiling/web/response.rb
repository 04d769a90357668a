# frozen_string_literal: true

require_relative "badge"
require_relative "figures"
require_relative "headers"

module DatadogProfiling
  module Web
    # The application's response, to which Server-Timing and the badge are added.
    class Response
      SHARING = /\A(?:public|private(?:=.*)?|s-maxage=.*)\z/i

      def self.valid?(answer) = answer.is_a?(Array) && answer.size == 3 && answer[0].respond_to?(:to_i)

      def initialize(request, (status, headers, body))
        @request = request
        @status = status
        @headers = Headers.new(headers)
        @body = body
      end

      def add_badge(id)
        badge = Badge.new(@request, @headers)
        parts = read_body if Web.contain("add the badge") { badge.suits?(@status.to_i) && !streams? }
        page = Web.contain("add the badge") { badge.add_to(parts, id) } if parts
        return unless page

        @headers["content-length"] = page.bytesize.to_s if @headers.key?("content-length")
        replace_body([page])
      end

      def add_timing(entry, query_ns)
        metrics = [@headers["server-timing"], metric("profiling", entry.headers_ns, "#{@request.root}/#{entry.id}")]
        metrics << metric("profiling-queries", query_ns, Figures.queries(entry.queries)) if entry.queries&.positive?
        @headers["server-timing"] = metrics.reject(&:empty?).join(", ")
      end

      def keep_from_shared_caches
        directives = @headers["cache-control"].split(",").map(&:strip)
        return if directives.grep(SHARING) == ["private"]

        @headers["cache-control"] = [*directives.grep_v(SHARING), "private"].join(", ")
      end

      def to_a = [@status, @headers.to_h, @body]

      private

      def metric(name, nanoseconds, text) = %(#{name};dur=#{format("%.2f", nanoseconds / 1e6)};desc="#{text}")

      # Rails 7 offers `to_ary` for some bodies that stream.
      def streams?
        return true if @body.respond_to?(:to_path) || @headers.key?("rack.hijack")
        return false unless (controller = @request.controller)
        return true if defined?(::ActionController::Live) && controller.is_a?(::ActionController::Live)

        [NilClass, String, Array].none? { |whole| controller.response_body.is_a?(whole) }
      end

      # The parts of a body that is whole in memory, or else nil. This is the application's code, and so are its errors.
      # Before Rails 7.1, only the controller can tell that its body is whole.
      def read_body
        parts = @body.to_ary if @body.respond_to?(:to_ary)
        parts ||= [].tap { |all| @body.each { |part| all << part } } if @request.controller&.response_body
        parts&.tap { replace_body(parts) }
      rescue Exception # rubocop:disable Lint/RescueException
        @body.close if @body.respond_to?(:close)
        raise
      end

      def replace_body(parts)
        former = @body
        closes = former.respond_to?(:close)
        return @body = ::Rack::BodyProxy.new(parts) { former.close } if closes && defined?(::Rack::BodyProxy)

        former.close if closes
        @body = parts
      end
    end
  end
end
