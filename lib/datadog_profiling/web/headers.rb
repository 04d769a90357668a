# frozen_string_literal: true

module DatadogProfiling
  module Web
    # A copy of a response's headers, as the application may share its own between responses. Rack 2 spells their
    # names in any case, and Rack 3 may give several values as an Array.
    class Headers
      def initialize(given)
        @table = given.is_a?(Hash) ? given.dup : given.enum_for(:each).to_h { |name, value| [name, value] }
      end

      # As bytes, with several values parted by commas. It is empty where there is none.
      def [](name)
        spellings(name).flat_map { |key| @table[key] }.flat_map { |value| value.to_s.b.split("\n") }.join(", ")
      end

      def []=(name, value)
        first, *others = spellings(name)
        others.each { |key| @table.delete(key) }
        @table[first || name] = value
      end

      def key?(name) = !spellings(name).empty?

      def to_h = @table

      private

      def spellings(name) = @table.keys.select { |key| name.casecmp(key.to_s)&.zero? }
    end
  end
end
