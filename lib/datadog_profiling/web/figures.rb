# frozen_string_literal: true

module DatadogProfiling
  module Web
    # Spells out amounts.
    module Figures
      class << self
        def time(nanoseconds)
          case (ms = nanoseconds / 1e6)
          when 999.5.. then format("%.2f s", ms / 1000)
          when 99.95.. then format("%.0f ms", ms)
          when 0.995.. then format("%.1f ms", ms)
          else format("%.2f ms", ms)
          end
        end

        def queries(count) = "#{count} #{count == 1 ? "query" : "queries"}"
      end
    end
  end
end
