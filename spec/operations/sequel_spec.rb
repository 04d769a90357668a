# frozen_string_literal: true

require_relative "support/operations"

RSpec.describe "Sequel's queries", :once do
  include Operations

  { "sqlite" => ["`", "SQLite3::SQLException"], "postgres" => ['"', "PG::UndefinedTable"] }.each do |adapter, facts|
    quote, cause = facts

    context "when on #{adapter}" do
      let(:url) { shared(:sequel_url, adapter) { adapter == "sqlite" ? "sqlite:/" : Postgres.database(log: true) } }
      let(:run) { shared(:sequel, adapter) { run_program("sequel_queries", env: { "DATABASE" => url }) } }

      it "counts what the database ran, with a logger and without" do
        traced = run.json[:traced]
        reads = /\ASELECT .* FROM #{quote}users#{quote}/
        expected = { 'SELECT * FROM "users" WHERE ("id" = ?) LIMIT ?' => 6,
                     'SELECT * FROM "users" WHERE ("id" IN (?))' => 4,
                     'SELECT "id" FROM "users"' => 2,
                     'SELECT "admin" FROM "users" WHERE ("name" = ?)' => 10,
                     'SELECT "name" FROM "users" WHERE ("id" = ?)' => 2 }

        expect((adapter == "sqlite" ? traced : Postgres.statements(url)).grep(reads).size).to eq expected.values.sum
        expect(counts(run, "query").select { |name, _| name.match?(reads) })
          .to eq(expected.transform_keys { |name| name.tr('"', quote) })
      end

      it "counts a failing query, and leaves its error alone" do
        expect(run.json[:errors]).to match [["Sequel::DatabaseError", cause, /missing/]] * 2
        expect(counts(run, "query")).to include("SELECT * FROM missing WHERE id = ?" => 2)
      end

      it "stores no value, comment or password" do
        expect(run.json[:found]).to eq [[2, 2]]
        expect(leaks(run, Postgres::PASSWORD) + run.warnings).to be_empty
        expect(counts(run, "query")).to include(Quoting.names(adapter).to_h { |name| [name, 1] })
      end

      next unless adapter == "postgres"

      it "times a query, and labels the samples inside it" do
        expect(rows(run, "query").fetch("SELECT pg_sleep(?)")[:total]).to be >= 150 * Operations::MILLISECOND
        expect(sampled(run, "query", "SELECT pg_sleep(?)")).to be > 75 * Operations::MILLISECOND
      end
    end
  end
end
