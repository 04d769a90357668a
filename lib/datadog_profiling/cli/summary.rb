# frozen_string_literal: true

require_relative "reader"

module DatadogProfiling
  module CLI
    # `datadog-profiling summary`
    class Summary < Reader
      BANNER = <<~TEXT
        Usage: datadog-profiling summary PATH... [OPTIONS]

        Says what is slow or large in the profiles at each PATH, a file or a folder, and why. It lists
        the findings, the largest saving first, and then the endpoints and the slowest requests.

          datadog-profiling summary profiles
          datadog-profiling summary profiles --endpoint 'IssuesController#show'
      TEXT

      private

      def define(parser)
        option(parser, :limit, "-n", "--limit N", Integer, "How many findings to print; 0 for all (all)", &:nonzero?)
        option(parser, :json, "--json", "Print JSON, with every finding")
        define_label_for_endpoints(parser)
        define_filters(parser)
      end

      def run(arguments)
        print_answer(paths(arguments)) do
          query = { selection:, label: options[:label], limit: Query.limit(options[:limit]) }
          { command: :summary, query:, format: output_format }
        end
      end
    end
  end
end
