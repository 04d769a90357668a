# frozen_string_literal: true

require_relative "layout"
require_relative "store"

module DatadogProfiling
  module Web
    # The page of the latest requests.
    class ListPage
      include Layout

      COLUMNS = { "Request" => "name", "Status" => nil, "Time" => "number", "Queries" => "number",
                  "In queries" => "number", "Findings" => nil, "At" => "number" }.freeze

      # `outlines` are by the ID of a request.
      def initialize(root, entries, outlines)
        @root = root
        @assets, @requests = entries.partition(&:asset)
        @outlines = outlines
      end

      def render(notice = nil)
        list = @requests.empty? ? note("None yet. Use the application, and then load this page again.") : requests
        document("Latest requests", tag(:h1, "Latest requests"), (tag(:p, notice, class: "notice") if notice),
                 tag(:section, list, id: "requests", class: "card"), (assets unless @assets.empty?),
                 note("The latest #{Store::LIMITS["request"]} requests and #{Store::LIMITS["asset"]} static files " \
                      "are kept, up to #{Store::MAX_BYTES >> 20} MB."))
      end

      private

      def requests = table(COLUMNS, @requests.map { |entry| row(entry, @outlines[entry.id]) })

      def row(entry, outline)
        queries = outline&.queries
        name = [link(entry), (tag(:small, outline.endpoint) if outline&.endpoint)]
        in_queries = Figures.time(outline.query_ns) if queries&.positive?
        [name, outcome_of(entry), time_of(entry, outline), queries, in_queries, findings(entry, outline),
         moment_of(entry)]
      end

      def findings(entry, outline)
        return tag(:small, "no profile") if entry.failure

        outline&.findings&.tally&.map do |title, count|
          tag(:a, title, (" × #{count}" if count > 1), href: "#{@root}/#{entry.id}#findings", class: "chip")
        end
      end

      def assets
        rows = @assets.map { |entry| [link(entry), outcome_of(entry), time_of(entry), moment_of(entry)] }
        tag(:details, tag(:summary, "Static files (#{rows.size})"),
            table(COLUMNS.slice("Request", "Status", "Time", "At"), rows), id: "assets", class: "card")
      end

      def link(entry) = tag(:a, title_of(entry), href: "#{@root}/#{entry.id}")
    end
  end
end
