# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Counts Sequel's queries. Every adapter runs each of them inside this method.
    module Sequel
      # Prepended to Sequel::Database.
      module Database
        def log_connection_yield(sql, *)
          dialect = Operation::DIALECTS[database_type] || Operation::NO_DIALECT
          Operation.measure(Operation::QUERY, sql, dialect) { super }
        end
      end

      def self.attach(database) = database.prepend(Database)
    end
  end
end
