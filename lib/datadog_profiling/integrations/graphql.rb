# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Names a request to a GraphQL endpoint after its operation. One that merely runs an operation keeps its name.
    module GraphQL
      # Clients make the names up, so there is a limit to their number and length.
      LIMIT = 500
      LONGEST = 80
      ENDPOINT = /graphql/i

      @names = {}

      # Prepended to the singleton class of GraphQL::Schema.
      module Schema
        def multiplex(queries, *, **)
          Work.named("GraphQL", Work::PLACEHOLDER) do
            Integrations.guard("naming a request") { GraphQL.offer { "GraphQL multiplex" } if queries.size > 1 }
            super
          end
        end
      end

      # Prepended to GraphQL::Query, which parses its text when it first needs to.
      module Query
        private

        def prepare_ast(...)
          result = super
          Integrations.guard("naming a request") do
            GraphQL.offer { GraphQL.name_of(@selected_operation) } if @selected_operation
          end
          result
        end
      end

      class << self
        def attach_schema(schema) = schema.singleton_class.prepend(Schema)

        def attach_query(query) = query.prepend(Query)

        def offer
          work = Work.current
          work.offer(yield, Work::OPERATION) if work&.wants?(Work::OPERATION) && endpoint?(work)
        end

        # An operation with no name goes by its first field.
        def name_of(operation)
          kind = "GraphQL #{operation.operation_type || "query"}"
          first = operation.selections.grep(::GraphQL::Language::Nodes::Field).first
          name = "#{kind} #{operation.name&.slice(0, LONGEST) || "{ #{first&.name&.slice(0, LONGEST) || "..."} }"}"
          @names[name] = true if @names.size < LIMIT
          @names.key?(name) ? name : "#{kind} (other)"
        end

        private

        def endpoint?(work)
          !work.job? && (work.wants?(Work::FRAMEWORK) || [work.name, work.path].any? { ENDPOINT.match?(_1&.b) })
        end
      end
    end
  end
end
