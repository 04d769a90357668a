# frozen_string_literal: true

module DatadogProfiling
  class Settings
    # Works out where profiles go, in the shape of `export::destinations::DestinationConfig`.
    class Destinations
      def initialize(settings)
        @settings = settings
      end

      def to_a
        [folder].compact
      end

      private

      attr_reader :settings

      def folder
        path = settings[:output_dir] or return
        { kind: "folder", path: path.bytes, max_bytes: settings[:output_max_size],
          compression: settings[:compression] || "gzip" }
      end
    end
  end
end
