# frozen_string_literal: true

module DatadogProfiling
  module CLI
    # A subclass has a BANNER, declares its options in #define, and gets the other arguments in #run.
    class Command
      def initialize(out:, err:)
        @out = out
        @err = err
        @options = {}
      end

      # Returns the exit code.
      def call(argv)
        parser = OptionParser.new("#{self.class::BANNER}\nOptions:", 28, "  ")
        parser.version = VERSION
        define(parser)
        parser.on_tail("-h", "--help", "Show this help") do
          out.write(parser.help)
          return 0
        end
        run(parse(parser, argv))
      end

      private

      attr_reader :out, :err, :options

      def parse(parser, argv) = parser.permute(argv)

      # Declares an option whose value goes into #options, through the block if there is one.
      def option(parser, key, *declaration)
        parser.on(*declaration) { |value| options[key] = block_given? ? yield(value) : value }
      end
    end
  end
end
