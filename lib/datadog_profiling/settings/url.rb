# frozen_string_literal: true

module DatadogProfiling
  class Settings
    # An http or https URL. Ruby's own parser is a gem, which cannot be loaded ahead of Bundler.
    class Url
      HOST_NAME = /\A[a-z0-9_][a-z0-9_.-]{0,252}\z/
      IPV6_GROUP = /\A\h{1,4}\z/
      # An @ after the host is refused: it is likelier the end of a password with a slash in it than part of a path.
      SHAPE = %r{\A(?:(?<scheme>[a-z]+)://)?(?:(?<credentials>[^/?\#]*)@)?(?<host>\[[^\]]*\]|[^/?\#:@]+)
                 (?::(?<port>\d{1,5}))?(?<path>/[^?\#@]*)?(?<query>\?[^\#@]*)?(?:\#[^@]*)?\z}ix

      class << self
        # Nil if `text` is none. Without a scheme it means http.
        def parse(text)
          match = SHAPE.match(text) or return
          scheme = (match[:scheme] || "http").downcase
          host = host(match[:host])
          port = match[:port]&.to_i
          return unless host && %w[http https].include?(scheme) && (port.nil? || port.between?(1, 65_535))

          new("#{scheme}://#{[host, port].compact.join(":")}", match[:path], match[:query], match[:credentials])
        end

        # A name or address as a URL spells it, or nil.
        def host(text)
          name = text.downcase
          return name if name.match?(HOST_NAME)

          address = name[/\A\[(.*)\]\z/, 1] || name
          "[#{address}]" if ipv6?(address)
        end

        def unescape(text)
          text.b.gsub(/%(\h\h)/n) { Regexp.last_match(1).hex.chr }.force_encoding(Encoding::UTF_8).scrub
        end

        private

        def ipv6?(address)
          halves = address.sub(/(?<=:)\d{1,3}(\.\d{1,3}){3}\z/, "0:0").split("::", -1)
          groups = halves.flat_map { |half| half.split(":", -1) }
          groups.all?(IPV6_GROUP) && (halves.size == 2 ? groups.size < 8 : halves.size == 1 && groups.size == 8)
        end
      end

      # The scheme, host and port.
      attr_reader :origin
      # The user and password, or nil.
      attr_reader :credentials

      def initialize(origin, path, query, credentials)
        @origin = origin
        @path = escape(path.to_s)
        @query = escape(query.to_s)
        @credentials = credentials&.partition(":")&.values_at(0, 2)&.map { |part| Url.unescape(part) }
      end

      def tls? = origin.start_with?("https:")

      # True if it names a server and no path.
      def bare? = @path.delete("/").empty?

      def query_values = @query.scan(/=([^&]+)/).flatten

      # The URL to request, without credentials. `route` goes below the path, unless it is there already.
      def to_request(route = nil)
        path = route ? @path.sub(%r{(?<!/)/+\z}, "").delete_suffix(route) + route : @path
        "#{origin}#{path}#{@query}"
      end

      # Safe to show.
      def to_s
        "#{credentials ? origin.sub("://", "://(hidden)@") : origin}#{@path}#{"?(hidden)" unless @query.empty?}"
      end
      alias inspect to_s

      private

      def escape(text)
        text.b.gsub(%r{[^\w.~!$&'()*+,;=:@/?%-]}n) { |byte| format("%%%02X", byte.ord) }.force_encoding(Encoding::UTF_8)
      end
    end
  end
end
