# frozen_string_literal: true

require_relative "reader"

module DatadogProfiling
  module CLI
    # `datadog-profiling diff`
    class Diff < Reader
      BANNER = <<~TEXT
        Usage: datadog-profiling diff BEFORE AFTER [OPTIONS]

        Shows what grew and shrank between two runs, each a file or a folder, and marks the changes
        that exceed noise. Costs are per request where both runs counted requests.

          datadog-profiling diff main-profiles branch-profiles --fail-above 10 --output diff.html
      TEXT

      private

      def define(parser)
        define_type(parser)
        option(parser, :by, "-b", "--by GROUP", %w[line method file gem retainer],
               "line, method, file, gem or retainer (line)")
        option(parser, :app, "--[no-]app", "Charge gems to the application's code (yes, unless by gem)")
        option(parser, :per, "--per WORK", %w[request second run], "request, second or run")
        percentage(parser, :fail_above_percent, "--fail-above PERCENT", "Exit with 3 if the total or an endpoint",
                   "grew by more than this, beyond noise")
        percentage(parser, :noise_percent, "--noise PERCENT", "How far the machine's speed may differ (15)")
        option(parser, :output, "-o", "--output FILE", "Also write a differential flame graph, as HTML")
        define_limit(parser)
        define_filters(parser)
      end

      def percentage(parser, key, *declaration)
        option(parser, key, *declaration) do |text|
          text.match?(/\A\d{1,9}(\.\d+)?%?\z/) ? text.to_f : raise(OptionParser::InvalidArgument, text)
        end
      end

      def run(arguments)
        raise UsageError, "name two runs, BEFORE and AFTER, each a file or a folder" unless arguments.size == 2

        output = options[:output]
        check_output(output) if output
        text, page, _, failed = ask(*arguments.map { |path| [path] }) do
          { command: :diff, query:, format: output_format, flame_graph: !output.nil? }
        end
        out.write(text) unless output == "-"
        write(output, page) if output
        failed ? REGRESSED : 0
      end

      def query
        { selection:, app: options[:by] != "gem", limit: Query.limit(options.fetch(:limit, 20)),
          **options.slice(:type, :by, :app, :per, :fail_above_percent, :noise_percent) }
      end
    end
  end
end
