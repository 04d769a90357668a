# frozen_string_literal: true

require_relative "html"
require_relative "policy"

module DatadogProfiling
  module Web
    # The link that an HTML page gets. It is ASCII, so it fits any encoding in which the page's tags were found.
    # Its figures are in its stylesheet, which is loaded anew even when the page comes from the browser's cache.
    class Badge
      ID = "datadog-profiling-badge"
      LARGEST_PAGE = 16 << 20

      # With one of these, other bytes would break the response.
      BINDING_HEADERS = %w[transfer-encoding content-range content-md5 content-digest repr-digest digest].freeze
      # Scripts send these when they want a part of a page.
      FRAGMENT_HEADERS = %w[HTTP_TURBO_FRAME HTTP_HX_REQUEST HTTP_X_PJAX HTTP_X_UP_TARGET].freeze
      # Keeps them from loading our page into theirs.
      PLAIN_LINK = { "data-turbo": false, "data-turbolinks": false, "hx-boost": false }.freeze

      HTML = %r{\A\s*text/html\s*(?:;|\z)}i
      START = /\A(?:\xEF\xBB\xBF)?(?>\s+|<!--.*?-->)*+<(?:!doctype\s+html|html)\b/imn
      # What may follow the end of the body. Any other `</body>` may be in a script or a comment.
      ENDING = %r{\G</body\s*>(?>\s+|</html\s*>|<!--.*?-->)*+\z}im

      def initialize(request, headers)
        @request = request
        @headers = headers
      end

      def suits?(status)
        return false if status < 200 || [204, 205, 206].include?(status) || (300..399).cover?(status)

        @headers["content-type"].match?(HTML) && navigation? && changeable?
      end

      # Returns the page with the badge, or nil if the parts are not a whole page.
      def add_to(parts, id)
        return unless parts.is_a?(Array) && parts.all?(String) && parts.sum(&:bytesize) <= LARGEST_PAGE

        page = parts.map(&:b).join.b
        place = place_in(page) or return

        page.insert(place, markup(page, "#{@request.root}/#{id}")).force_encoding(parts.first.encoding)
      end

      private

      # Turbo Drive fetches the pages that it shows.
      def navigation?
        return false if @request.verb == "HEAD" || @request["HTTP_X_REQUESTED_WITH"].casecmp?("XMLHttpRequest")
        return false if FRAGMENT_HEADERS.any? { |name| @request.env[name] }

        case @request["HTTP_SEC_FETCH_DEST"]
        when "", "document" then true
        when "empty" then @request["HTTP_ACCEPT"].include?("application/xhtml+xml")
        else false
        end
      end

      def changeable?
        @headers["content-encoding"].match?(/\A(?:identity)?\z/i) && BINDING_HEADERS.none? { @headers.key?(_1) } &&
          !@headers["content-disposition"].match?(/\Aattachment/i) && !@headers["accept-ranges"].match?(/bytes/i) &&
          !@headers["cache-control"].match?(/no-transform/i)
      end

      # HTML may leave out the end of its body, and a browser puts whatever comes last into that.
      def place_in(page)
        ending = page.rindex(%r{</body\s*>}i)
        return ending if ending && ENDING.match?(page, ending)

        page.bytesize if page.match?(START)
      end

      def markup(page, address)
        policy = Policy.new(@headers, page)
        stylesheet = Html.tag(:link, rel: "stylesheet", href: "#{address}/badge.css", nonce: policy.nonce)
        link = Html.tag(:a, "Profile", id: ID, href: "#{address}/last", **PLAIN_LINK)
        Html.join([(stylesheet if policy.allows_stylesheet?), link]).to_s
      end
    end
  end
end
