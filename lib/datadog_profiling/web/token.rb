# frozen_string_literal: true

require "openssl"
require "uri"

module DatadogProfiling
  module Web
    # Admits the requests that have DD_PROFILING_WEB_TOKEN in a header, or the cookie that a browser got for it.
    class Token
      HEADER = "HTTP_X_PROFILING_TOKEN"
      COOKIE = "datadog_profiling"
      COOKIES = /(?:\A|[;,])\s*#{COOKIE}=(\h{64})/
      PARAMETER = /(?:\A|&)token=([^&]*)/

      def initialize(text)
        @text = text
        # The application sees the cookie too, so it is not the token.
        @cookie = OpenSSL::HMAC.hexdigest("SHA256", text, COOKIE)
      end

      # It takes the header out of the request, so that no report of an error has it.
      def admits?(request)
        given = request.env.delete(HEADER)
        return true if given && OpenSSL.secure_compare(given, @text)

        request["HTTP_COOKIE"].scan(COOKIES).any? { |(value)| OpenSSL.secure_compare(value, @cookie) }
      end

      # Answers the right `?token=` with the cookie, and a redirection to the same page without it.
      def exchange(request)
        given = request["QUERY_STRING"][PARAMETER, 1] or return

        hide_query(request)
        return unless readings(given).any? { |reading| OpenSSL.secure_compare(reading, @text) }

        page = request.page[%r{\A[/\w]*\z}]
        [303, { "location" => "#{request.root}#{page}", "set-cookie" => cookie(request), "cache-control" => "no-store",
                "referrer-policy" => "no-referrer", "content-length" => "0" }, []]
      end

      def inspect = "#<#{self.class}>"

      private

      # Loggers read these, and a mistyped token is nearly as secret as the right one.
      def hide_query(request)
        request.env["QUERY_STRING"] = +""
        request.env["REQUEST_URI"] &&= request["REQUEST_URI"][/\A[^?]*/]
      end

      # People paste a token with its `+` and `%` as they are, and programs escape them.
      def readings(given)
        [given, URI.decode_www_form_component(given), URI.decode_www_form_component(given.gsub("+", "%2B"))]
      rescue ArgumentError
        [given]
      end

      def cookie(request)
        secure = request["rack.url_scheme"] == "https" || request["HTTP_X_FORWARDED_PROTO"].start_with?("https")
        path = request.mount.empty? ? "/" : request.mount
        "#{COOKIE}=#{@cookie}; Path=#{path}; HttpOnly; SameSite=Lax#{"; Secure" if secure}"
      end
    end
  end
end
