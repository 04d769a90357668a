# frozen_string_literal: true

require_relative "reader"

module DatadogProfiling
  module CLI
    # `datadog-profiling convert`
    class Convert < Reader
      BANNER = <<~TEXT
        Usage: datadog-profiling convert PATH... [--format FORMAT] [--output FILE] [OPTIONS]

        Merges the profiles at each PATH, a file or a folder, and writes them for another tool.

          datadog-profiling convert profiles --output merged.pprof
          datadog-profiling convert profiles --format folded --type wall > stacks.txt
      TEXT

      FORMATS = %w[pprof folded speedscope firefox].freeze
      AMBIGUOUS = %w[json txt html].freeze

      private

      def define(parser)
        option(parser, :format, "-f", "--format FORMAT", FORMATS, "#{FORMATS.join(", ")} (by FILE's name, or pprof)")
        option(parser, :output, "-o", "--output FILE", "Where to write (standard output)")
        option(parser, :compression, "-c", "--compression KIND", "none, gzip[-N] or zstd[-N] (gzip for pprof)")
        define_type(parser, "not for pprof")
        define_filters(parser)
      end

      def run(arguments)
        output = options.fetch(:output, "-")
        query = query_for(output)
        check_output(output)
        on_terminal = output == "-" && out.tty?
        raise UsageError, "pprof keeps every type, so --type needs another --format" if pprof?(query) && query[:type]
        raise UsageError, "the result is binary: name a file with --output" if on_terminal && binary?(query)

        _, bytes = ask(paths(arguments)) { { command: :convert, query: { selection:, **query } } }
        write(output, bytes)
        0
      end

      def query_for(output)
        *, last = words = File.basename(output).downcase.split(".")
        format = options[:format] || (words & FORMATS).last
        raise UsageError, "say with --format what #{output} is to hold" if !format && words.intersect?(AMBIGUOUS)

        { format: format || "pprof", compression: { "gz" => "gzip", "zst" => "zstd" }[last],
          **options.slice(:compression, :type) }
      end

      def pprof?(query) = query[:format] == "pprof"

      def binary?(query) = pprof?(query) || ![nil, "none"].include?(query[:compression])
    end
  end
end
