# frozen_string_literal: true

require_relative "analysis"
require_relative "list_page"
require_relative "request_page"
require_relative "styles"

module DatadogProfiling
  module Web
    # Answers the requests under /_profiling.
    class Pages
      HEADERS = {
        "cache-control" => "no-store", "referrer-policy" => "no-referrer", "x-content-type-options" => "nosniff",
        "cross-origin-resource-policy" => "same-origin",
        "content-security-policy" => "default-src 'none'; style-src 'self'; img-src data:; frame-src 'self'; " \
                                     "base-uri 'none'; form-action 'none'; frame-ancestors 'self'"
      }.freeze
      # The report has scripts, and a policy of its own.
      REPORT = { "content-security-policy" => "frame-ancestors 'self'" }.freeze
      STYLESHEET = { "cache-control" => "private, max-age=3600" }.freeze
      GONE = "That request is no longer kept."

      def initialize(store)
        @store = store
        @outlines = {}
      end

      def call(request)
        status, headers, body = answer(request)
        [status, headers, request.verb == "HEAD" ? [] : body]
      end

      private

      def answer(request)
        return plain(405, "Only GET and HEAD work here.", "allow" => "GET, HEAD") unless reads?(request)

        route(request.root, request.page)
      rescue Error, ArgumentError, RuntimeError, SystemCallError, NoMemoryError => e
        plain(500, "This page could not be made: #{e.message}")
      end

      def reads?(request) = %w[GET HEAD].include?(request.verb)

      def route(root, page)
        case page
        when "" then reply(200, "text/html", list(root))
        when "/pages.css" then reply(200, "text/css", Styles::PAGES, STYLESHEET)
        when %r{\A/\h{16}/badge\.css\z} then reply(200, "text/css", Styles.badge(@store.last_load(page[1, 16])))
        when %r{\A/\h{16}/last\z} then one_request(root, @store.last_load(page[1, 16])&.id)
        when %r{\A/\h{16}(?:/report)?\z} then one_request(root, page[1, 16], report: page.end_with?("/report"))
        else reply(404, "text/html", list(root, "There is no such page."))
        end
      end

      def one_request(root, id, report: false)
        entry, profile = @store.find(id)
        analysis = Analysis.new(profile) unless profile.to_s.empty?
        return reply(404, "text/html", list(root, GONE)) unless entry
        return reply(200, "text/html", analysis.report("#{entry.verb} #{entry.path}"), REPORT) if report && analysis

        reply(200, "text/html", RequestPage.new(root, entry, analysis).render)
      end

      # Each request is analysed once in a process, and forgotten when it leaves the list.
      def list(root, notice = nil)
        entries = @store.entries
        known = @outlines
        ids = entries.select { |entry| entry.time_ns && !entry.asset && !entry.failure }.map(&:id)
        @outlines = outlines = ids.to_h { |id| [id, known[id] || outline(id)] }
        ListPage.new(root, entries, outlines).render(notice)
      end

      # A profile that cannot be read says why on its own page.
      def outline(id)
        @store.find(id)&.then { |_, profile| Analysis.new(profile).outline }
      rescue ArgumentError
        nil
      end

      def plain(status, text, headers = {}) = reply(status, "text/plain", "#{text}\n", headers)

      def reply(status, type, body, headers = {})
        own = { "content-type" => "#{type}; charset=utf-8", "content-length" => body.bytesize.to_s }
        [status, HEADERS.merge(own, headers), [body]]
      end
    end
  end
end
