# frozen_string_literal: true

require "erb"

module DatadogProfiling
  module Web
    # Builds HTML. Whatever it has not built itself is text, and is escaped.
    module Html
      Markup = Struct.new(:source) do
        def to_s = source
      end

      VOID = %i[link meta].freeze

      module_function

      # An attribute that is nil is left out.
      def tag(name, *children, **attributes)
        opening = "<#{name}#{attributes.compact.map { |key, value| %( #{key}="#{escape(value)}") }.join}>"
        Markup.new(VOID.include?(name) ? opening : "#{opening}#{join(children)}</#{name}>")
      end

      def join(children) = Markup.new(children.flatten.map { _1.is_a?(Markup) ? _1.source : escape(_1) }.join)

      # The characters that turn the direction of text could make one path look like another.
      def escape(value)
        text = String.new(value.to_s, encoding: Encoding::UTF_8).scrub
        ERB::Util.html_escape(text.gsub(/[[:cntrl:]\u202A-\u202E\u2066-\u2069&&[^\t\n]]/, "\uFFFD"))
      end
    end
  end
end
