# frozen_string_literal: true

require_relative "reader"

module DatadogProfiling
  module CLI
    # `datadog-profiling source`
    class Source < Reader
      BANNER = <<~TEXT
        Usage: datadog-profiling source PATH... PATTERN [OPTIONS]

        Prints the source of each method whose name or file matches PATTERN, a regular expression or a
        plain name, with the cost beside each line. "self" is the cost of a line's own code and of the C
        methods that it calls, and "total" adds all else that it calls.

          datadog-profiling source profiles 'Order#paid?'
          datadog-profiling source profiles app/models/order.rb --app --type allocations
          datadog-profiling source production 'Invoice|Order' --source-root ~/shop
      TEXT

      private

      def define(parser)
        define_type(parser)
        option(parser, :app, "-a", "--app", "Charge the cost of gems to the application's line that calls them")
        define_source_root(parser)
        define_limit(parser, "methods")
        define_filters(parser)
      end

      def run(arguments)
        *profiles, pattern = arguments
        raise UsageError, "name a profile or a folder of profiles, and then a method or a file" if profiles.empty?

        print_answer(profiles) do
          query = { selection:, pattern:, limit: Query.limit(options.fetch(:limit, 20)) }
          { command: :source, query: query.merge(options.slice(:type, :app, :source_root)), format: output_format }
        end
      end
    end
  end
end
