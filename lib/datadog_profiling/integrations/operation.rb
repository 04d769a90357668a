# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # What the integrations that count operations share.
    module Operation
      QUERY = "query"
      HOST = "host"

      # The extension's number for the rules of quoting, by what Active Record or Sequel calls the database.
      DIALECTS = Ractor.make_shareable(
        [["PostgreSQL", "PostGIS", "CockroachDB", :postgres], ["Mysql2", "Trilogy", "MySQL", :mysql], ["SQLite", :sqlite]]
          .each_with_index.flat_map { |names, number| names.product([number]) }.to_h
      )
      NO_DIALECT = 3

      # With a `count` of 0, the block adds only its time.
      def self.measure(kind, name, dialect = NO_DIALECT, count = 1)
        begun = Native.begin_operation(kind, name, dialect)
        yield
      ensure
        Native.end_operation(kind, count) if begun
      end
    end
  end
end
