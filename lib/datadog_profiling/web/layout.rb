# frozen_string_literal: true

require_relative "figures"
require_relative "html"

module DatadogProfiling
  module Web
    # What our pages share. They set `@root` to the address of the list.
    module Layout
      include Html

      private

      def document(title, *content)
        head = tag(:head, tag(:meta, charset: "utf-8"),
                   tag(:meta, name: "viewport", content: "width=device-width, initial-scale=1"),
                   tag(:title, title, " · datadog-profiling"), tag(:link, rel: "icon", href: "data:,"),
                   tag(:link, rel: "stylesheet", href: "#{@root}/pages.css"))
        header = tag(:header, tag(:b, "datadog-profiling"), tag(:a, "Latest requests", href: @root))
        "<!doctype html>\n#{tag(:html, head, tag(:body, header, tag(:main, content)), lang: "en")}\n"
      end

      def card(id, title, *content) = tag(:section, tag(:h2, title), content, id:, class: "card")

      def note(*text) = tag(:p, text, class: "note")

      # `columns` has each title with the class of its cells.
      def table(columns, rows)
        head = tag(:tr, columns.map { |title, kind| tag(:th, title, class: kind, scope: "col") })
        body = rows.map do |row|
          tag(:tr, row.zip(columns).map { |cell, (title, kind)| tag(:td, cell, class: kind, "data-title": title) })
        end
        tag(:table, tag(:thead, head), tag(:tbody, body))
      end

      def title_of(entry) = "#{entry.verb} #{entry.path}"

      def moment_of(entry)
        time = Time.at(entry.started_at)
        time.strftime(time.strftime("%F") == Time.now.strftime("%F") ? "%T" : "%F %T")
      end

      def outcome_of(entry)
        status = entry.status&.negative? ? "hijacked" : entry.status
        text = [status, entry.error].compact.join(" ")
        tag(:span, text.empty? ? "no response" : text, class: ("failed" if entry.error || entry.status.to_i >= 500))
      end

      # The profile's clocks leave out most of our own work on the response.
      def time_of(entry, outline = nil)
        return "unfinished" unless entry.time_ns

        "#{"over " if entry.cut}#{Figures.time(outline&.time_ns || entry.time_ns)}"
      end
    end
  end
end
