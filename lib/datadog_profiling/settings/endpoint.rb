# frozen_string_literal: true

module DatadogProfiling
  class Settings
    # Describes how to reach a server, in the shape of `export::http::Endpoint`.
    #
    # Proxy and certificate variables are read here because native threads must not: `getenv` races with `ENV[]=`.
    class Endpoint
      def initialize(settings)
        @settings = settings
      end

      def direct(url, route, headers: {}, secret_headers: {}, credentials: url.credentials)
        secret_headers = secret_headers.transform_keys(&:downcase)
        secret_headers["authorization"] ||= basic(credentials) if credentials
        { url: url.to_request(route), headers: headers.merge(secret_headers), timeout: @settings[:upload_timeout],
          tls: url.tls? ? roots : {}, secrets: secrets(*secret_headers.values, credentials&.last, *url.query_values) }
      end

      def proxied(url, route, **options)
        place = direct(url, route, **options)
        proxy = @settings[url.tls? ? :https_proxy : :http_proxy] or return place
        authorization = proxy.credentials && basic(proxy.credentials)
        place.merge(proxy: { url: proxy.origin, authorization:, exceptions: @settings[:no_proxy].to_s },
                    tls: proxy.tls? ? roots : place[:tls],
                    secrets: secrets(*place[:secrets], authorization, proxy.credentials&.last))
      end

      private

      def basic(credentials)
        "Basic #{["#{credentials.first}:#{credentials.last}"].pack("m0")}"
      end

      def roots
        { root_file: @settings[:ssl_cert_file], root_folders: @settings[:ssl_cert_dir].to_s.split(":") }
      end

      # A server may quote a token without its scheme. Longest first, as one may be part of another.
      def secrets(*values)
        values.compact.map { |value| value.sub(/\A(?:basic|bearer) +/i, "") }.uniq.sort_by { |value| -value.size }
      end
    end
  end
end
