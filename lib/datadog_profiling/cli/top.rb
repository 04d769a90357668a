# frozen_string_literal: true

require_relative "reader"

module DatadogProfiling
  module CLI
    # `datadog-profiling top`
    class Top < Reader
      BANNER = <<~TEXT
        Usage: datadog-profiling top PATH... [OPTIONS]

        Lists what costs most in the profiles at each PATH, a file or a folder. "self" is the cost
        of a row's own code, and "total" adds all that it calls. A file may be pprof, a stackprof dump,
        vernier's or speedscope's JSON, or folded stacks.

          datadog-profiling top profiles --by endpoint
          datadog-profiling top profiles --by query --endpoint 'IssuesController#show'
          datadog-profiling top profiles --app --by line --endpoint 'IssuesController#show'
          datadog-profiling top profiles --type allocations --by 'label:allocation class'
          datadog-profiling top profiles --by retainer
          datadog-profiling top tmp/stackprof-cpu.dump
          datadog-profiling top --live 4242    # a running process: see `top --live --help`
      TEXT

      private

      def define(parser)
        define_type(parser)
        option(parser, :by, "-b", "--by GROUP", "method, line, file, gem, endpoint, thread, retainer, label:KEY,",
               "query, host, view, require, operation or operation:KIND (method)")
        option(parser, :app, "-a", "--app", "Charge the cost of gems to the application's code that calls them")
        option(parser, :sort, "-s", "--sort COLUMN", Query::SORTS, "self or total (self)")
        define_limit(parser)
        define_filters(parser)
      end

      def run(arguments)
        print_answer(paths(arguments)) do
          { command: :top, query: Query.top(**options.except(:json)), format: output_format }
        end
      rescue Failure => e
        raise if Query.known?(options.fetch(:by, :method))

        raise UsageError, e.message
      end
    end
  end
end
