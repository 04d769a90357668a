# frozen_string_literal: true

require_relative "excerpt"
require_relative "layout"

module DatadogProfiling
  module Web
    # The page of one request.
    class RequestPage
      include Layout

      # Each statement's lines take two more readings of the profile.
      MAX_ROWS = 100
      CONTENTS = { findings: "Findings", queries: "Queries", flame: "Flame graph" }.freeze
      QUERY_COLUMNS = { "Statement" => "name", "Count" => "number", "Cached" => "number", "Time" => "number" }.freeze
      OTHER_COLUMNS = { "Name" => "name", "Kind" => nil, "Count" => "number", "Self time" => "number" }.freeze

      # `analysis` is nil for a request without a profile.
      def initialize(root, entry, analysis)
        @root = root
        @entry = entry
        @analysis = analysis
        @outline = analysis&.outline
      end

      def render
        parts = @analysis ? [contents, findings, queries, flame_graph, other_operations, warnings] : nil
        document(title_of(@entry), tag(:h1, title_of(@entry)), about, figures, notice, parts)
      end

      private

      def about
        facts = [outcome_of(@entry), @outline&.endpoint, moment_of(@entry), "process #{@entry.pid}"]
        tag(:p, facts.compact.flat_map { |fact| [" · ", fact] }.drop(1), class: "about")
      end

      def notice
        text = if @entry.failure then "It has no profile, because #{@entry.failure}."
               elsif @entry.cut then "Its body was still open when the recording ended, so this is only its beginning."
               elsif !@entry.time_ns then "Its body is still being sent, or its process has ended."
               end
        tag(:p, text, class: "notice") if text
      end

      def contents = tag(:nav, CONTENTS.map { |id, title| tag(:a, title, href: "##{id}") })

      def figures
        headers = [@entry.headers_ns, *@outline&.time_ns].min if @entry.headers_ns
        times = { "Until the headers" => headers, **split }.compact.transform_values { |time| Figures.time(time) }
        all = { "Time" => time_of(@entry, @outline), **times }
        tag(:dl, all.map { |name, value| tag(:div, tag(:dt, name), tag(:dd, value)) }, id: "time", class: "card")
      end

      def split
        wall, cpu, gc, gvl = @analysis&.endpoint&.values_at(:wall_ns, :cpu_ns, :gc_ns, :gvl_wait_ns)
        return {} unless wall

        waiting = gvl ? { "GVL wait" => gvl, "Other waiting" => wall - cpu - gvl } : { "Waiting" => wall - cpu }
        { "CPU" => cpu - gc, "GC" => gc, **waiting }
      end

      def findings
        found = @analysis.findings.first(MAX_ROWS).map { |one| finding(one) }
        card("findings", "Findings", found.empty? ? note("None.") : found)
      end

      def finding(found)
        file, line = found.values_at(:file, :line)
        where = tag(:p, tag(:code, place(file, line), class: "place"), " in ", tag(:code, found[:method])) if file
        tag(:article, tag(:h3, found[:title]), tag(:p, sentences(found[:text])), where, Excerpt.of(@entry, file, line))
      end

      # A finding quotes code in backticks, and so does MySQL its names.
      def sentences(text)
        text.split(/(?<![^ ])`((?:[^`]|`\w+`)+)`(?=[ ,.]|\z)/).each_with_index.map do |part, place|
          place.odd? ? tag(:code, part) : part
        end
      end

      def place(file, line) = [file, line].compact.join(":")

      def queries
        return card("queries", "Queries", note("They were not counted.")) unless @outline.queries

        rows = @analysis.operations("query")
        return card("queries", "Queries", note("None.")) if rows.empty?

        list = bounded(QUERY_COLUMNS, rows) do |row|
          [[statement(row[:name]), lines(row)], row[:count], row[:cached].nonzero?, Figures.time(row[:self])]
        end
        card("queries", "#{Figures.queries(@outline.queries)} in #{Figures.time(@outline.query_ns)}", list)
      end

      def statement(text) = tag(:code, text, class: "statement")

      def lines(row)
        all = @analysis.lines_of(row[:name])
        all.first(MAX_ROWS).map do |one|
          share = " · #{one[:count]} × in #{Figures.time(one[:self])}" if all.size > 1
          next tag(:small, "outside the application's code", share) unless one[:file]

          title = [tag(:code, place(one[:file], one[:line]), class: "place"), share]
          excerpt = Excerpt.of(@entry, one[:file], one[:line])
          excerpt ? tag(:details, tag(:summary, title), excerpt) : tag(:div, title)
        end
      end

      def other_operations
        rows = @analysis.other_operations
        return if rows.empty?

        list = bounded(OTHER_COLUMNS, rows) { [statement(_1[:name]), _1[:kind], _1[:count], Figures.time(_1[:self])] }
        card("operations", "Views, calls and other operations", list)
      end

      def bounded(columns, rows, &)
        rest = note("#{rows.size - MAX_ROWS} cheaper ones are left out.") if rows.size > MAX_ROWS
        [table(columns, rows.first(MAX_ROWS).map(&)), rest]
      end

      def flame_graph
        return card("flame", "Flame graph", note("It ended before a sample was taken.")) unless @analysis.sampled?

        address = "#{@root}/#{@entry.id}/report#flame"
        card("flame", ["Flame graph ", tag(:a, "Open in full", href: address)],
             tag(:iframe, src: address, title: "Flame graph", loading: "lazy"))
      end

      def warnings
        items = @analysis.warnings.map { |warning| tag(:li, warning) }
        return if items.empty?

        tag(:details, tag(:summary, "Limits of this profile (#{items.size})"), tag(:ul, items), id: "limits",
                                                                                                class: "card")
      end
    end
  end
end
