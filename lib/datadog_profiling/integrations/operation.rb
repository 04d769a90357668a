# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # What the integrations that count operations share.
    module Operation
      QUERY = "query"
      HOST = "host"

      # The extension's number for the rules of quoting, by what Active Record or Sequel calls the database.
      DIALECTS = {
        "PostgreSQL" => 0, "PostGIS" => 0, "CockroachDB" => 0, :postgres => 0,
        "Mysql2" => 1, "Trilogy" => 1, "MySQL" => 1, :mysql => 1,
        "SQLite" => 2, :sqlite => 2
      }.freeze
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
