# frozen_string_literal: true

module DatadogProfiling
  module Web
    # What a page's content security policies say of a stylesheet from its own origin. One that only reports counts too.
    class Policy
      HEADERS = %w[content-security-policy content-security-policy-report-only].freeze
      # The first of these that a policy has decides.
      DIRECTIVES = %w[style-src-elem style-src default-src].freeze
      META = /<meta\s[^<>]*?content-security-policy[^<>]*+>/i
      CONTENT = /\scontent\s*=\s*(?:"([^"]*)"|'([^']*)')/i
      NONCE = %r{\A'nonce-([\w+/=-]+)'\z}i

      def initialize(headers, page)
        policies = texts(headers, page).flat_map { |text| text.split(",") }.map { |text| directives(text) }
        @sandboxed = policies.any? { |policy| policy.key?("sandbox") }
        sources = policies.filter_map { |policy| policy.values_at(*DIRECTIVES).compact.first }
        @strict = sources.reject { |list| list.any? { |source| source == "*" || source.casecmp?("'self'") } }
      end

      def allows_stylesheet? = !@sandboxed && (@strict.empty? || !nonce.nil?)

      # One that all the policies which need it take.
      def nonce = @strict.map { |list| list.filter_map { |source| source[NONCE, 1] } }.reduce(:&)&.first

      private

      def texts(headers, page) = HEADERS.map { |name| headers[name] } + page.scan(META).map { |tag| content(tag) }

      # What cannot be read allows nothing.
      def content(tag) = tag.match(CONTENT)&.captures&.join&.gsub(/&(?:#39|#x27|apos);/i, "'") || "default-src"

      # Of two with one name, the first counts.
      def directives(text)
        text.split(";").map(&:split).reject(&:empty?).reverse.to_h { |name, *sources| [name.downcase, sources] }
      end
    end
  end
end
