# frozen_string_literal: true

require_relative "reader"

module DatadogProfiling
  module CLI
    # `datadog-profiling report`
    class Report < Reader
      BANNER = <<~TEXT
        Usage: datadog-profiling report PATH... [--output FILE] [OPTIONS]

        Writes one HTML file, which works offline, from the profiles at each PATH, a file or a folder.
        It has a summary of what to fix, a flame graph, a timeline of the threads, and pages for
        each method, the slowest requests, queries, waits and memory.
      TEXT

      private

      def define(parser)
        option(parser, :output, "-o", "--output FILE", "Where to write; - for standard output (report.html)")
        option(parser, :title, "--title TEXT", "The heading (the name of the service)")
        option(parser, :source, "--source", "Put the source of the profiled methods into the page")
        define_source_root(parser, "It implies --source")
        define_label_for_endpoints(parser)
        define_filters(parser)
      end

      def run(arguments)
        output = options.fetch(:output, "report.html")
        check_output(output)
        options[:source] = true if options[:source_root]
        _, page = ask(paths(arguments)) do
          { command: :report, query: { selection:, **options.slice(:title, :label, :source, :source_root) } }
        end
        write(output, page)
        0
      end
    end
  end
end
