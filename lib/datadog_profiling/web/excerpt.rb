# frozen_string_literal: true

require_relative "html"

module DatadogProfiling
  module Web
    # Shows the lines around one of the application's, from its file as that is now.
    module Excerpt
      extend Html

      AROUND = 4
      LARGEST_FILE = 2 << 20
      LONGEST_LINE = 400

      class << self
        # Nil if the file cannot be read, as with code that was evaluated.
        def of(entry, file, line)
          return unless file && line&.positive?

          path = File.absolute_path(file, entry.app_root)
          return unless File.file?(path) && File.size(path) <= LARGEST_FILE

          changed = File.mtime(path).to_f > entry.started_at
          note = tag(:p, "The file has changed since this request, so the line may have moved.", class: "note")
          join([code(File.read(path, mode: "rb:BOM|UTF-8").scrub.lines(chomp: true), line), (note if changed)])
        rescue SystemCallError, ArgumentError
          nil
        end

        private

        def code(lines, wanted)
          return if wanted > lines.size

          rows = ([wanted - AROUND, 1].max..[wanted + AROUND, lines.size].min).map do |number|
            tag(number == wanted ? :mark : :span, lines[number - 1][0, LONGEST_LINE], "\n", "data-line": number)
          end
          tag(:pre, tag(:code, rows), class: "source", tabindex: 0)
        end
      end
    end
  end
end
