# frozen_string_literal: true

require_relative "support/operations"

RSpec.describe "Active Record's queries", :once do
  include IntegrationHelpers
  include Operations

  counting = "WITH RECURSIVE n(i) AS (SELECT %s UNION ALL SELECT i + %s FROM n WHERE i < %s) SELECT max(i) FROM n"
  # A slow statement and its name.
  slow = { "sqlite" => [format(counting, 1, 1, 600_000), format(counting, "?", "?", "?")],
           "postgres" => ["SELECT pg_sleep(0.15)", "SELECT pg_sleep(?)"] }
  ways = %w[sqlite postgres].product([true, false]).map do |adapter, prepared_statements|
    { name: "#{adapter.capitalize}#{prepared_statements ? "Prepared" : "Inline"}", adapter:, prepared_statements:,
      slow: slow[adapter].first }
  end

  # One process for each version of Rails makes the same requests on each kind of connection.
  let(:connections) do
    shared(:connections, rails.version) do
      ways.map { { **_1, url: _1[:adapter] == "sqlite" ? "sqlite3:#{_1[:name]}.db" : Postgres.database(log: true) } }
    end
  end
  let(:run) do
    shared(:queries, rails.version) do
      run_program("queries", on: rails, env: { "CONNECTIONS" => JSON.generate(connections) })
    end
  end

  def endpoint(action) = "#{way[:name]}Controller##{action}"

  def queries(action, *options) = rows(run, "query", "--endpoint", endpoint(action), *options)

  def counted(action) = queries(action).transform_values { |row| row[:count] }

  def answer(action) = run.json.fetch(way[:name].to_sym).fetch(action)

  def log = File.read(run.json[:log], encoding: "UTF-8").scrub

  # The word that begins each query's line in Rails's log, with nil for a query that ran in the foreground.
  def marks(text) = text.scan(/^  (?:(CACHE|ASYNC) )?[\w :?]*\(\d+\.\dms\) /).flatten

  def logged(action) = marks(log[/^Processing by #{endpoint(action)} .*?^Completed/m])

  RailsStacks::VERSIONS.each do |version|
    context "with Rails #{version}" do
      let(:rails) { stack(version) }

      it "counts what Rails's log has, which leaves out the schema's queries" do
        cached, sent = marks(log).partition { |mark| mark == "CACHE" }
        all = rows(run, "query").values

        expect([all.sum { _1[:count] }, all.sum { _1[:cached] }]).to eq [sent.size, cached.size]
        expect(run.warnings).to be_empty
      end

      it "stores no value, comment or password" do
        expect(run.json.except(:log).values.map { _1[:values] }).to all eq [true]
        expect(log).to include(*Quoting::SECRETS)
        expect(leaks(run, Postgres::PASSWORD)).to be_empty
        expect(rows(run, "query").keys).to include(/\AINSERT INTO "notes" \("body", "stars", "data"\)/)
      end

      it "counts what PostgreSQL ran" do
        filters = request_counts(run).keys.grep(/\APostgres/).map { |name| "--endpoint=#{name}" }
        received = connections.select { _1[:adapter] == "postgres" }.flat_map { Postgres.statements(_1[:url]) }
        reads = /\ASELECT .* FROM "users"/

        expect(received.grep(reads)).to include(/"id" = \$1 LIMIT \$2/, /"id" = 1 LIMIT 1/)
        expect(counts(run, "query", *filters).sum { |name, count| name.match?(reads) ? count : 0 })
          .to eq received.grep(reads).size
      end

      ways.each do |connection|
        context "when on #{connection[:adapter]} with prepared_statements: #{connection[:prepared_statements]}" do
          let(:way) { connection }

          it "gives one name to statements that differ in their values, and counts cached ones apart" do
            expect(logged(:lookups).tally).to eq(nil => 15, "CACHE" => 3)
            expect(queries(:lookups).transform_values { _1.values_at(:count, :cached) }).to eq(
              'SELECT "users".* FROM "users" WHERE "users"."id" = ? LIMIT ?' => [5, 3],
              'SELECT "users".* FROM "users" WHERE "users"."id" IN (?)' => [3, 0],
              'SELECT "users"."name" FROM "users" WHERE "users"."admin" = ?' => [2, 0],
              'SELECT "users".* FROM "users" WHERE (score > ?)' => [2, 0],
              'SELECT "users".* FROM "users" WHERE "users"."name" = ?' => [3, 0]
            )
          end

          it "collapses repeated rows of VALUES" do
            expect(logged(:writes).size).to eq 8
            expect(counted(:writes).values.sum).to eq 8
            expect(counted(:writes)).to include("INSERT INTO notes (body, stars) VALUES (?, ?)" => 3)
            expect(counted(:writes).select { |name, _| name.include?('("body","stars") VALUES (?, ?)') }.values)
              .to eq [2]
          end

          it "counts a failing query, and leaves its error and the next query alone" do
            cause, message = { "sqlite" => ["SQLite3::SQLException", /no such table: missing/],
                               "postgres" => ["PG::UndefinedTable", /"missing" does not exist/] }[way[:adapter]]

            expect(answer(:failing)).to match [["ActiveRecord::StatementInvalid", cause, message]] * 2
            expect(counted(:failing))
              .to eq("SELECT * FROM missing WHERE id = ?" => 2, 'SELECT COUNT(*) FROM "users"' => 1)
            expect(queries(:failing).values).to all(satisfy { |row| row[:self] == row[:total] })
          end

          it "counts a query of load_async once, for the request that asked" do
            skip "Rails 6.1 has no load_async" if version == "6.1"

            expect([answer(:background), logged(:background)]).to eq [[1] * 3, ["ASYNC"] * 3]
            expect(counted(:background)).to eq('SELECT "users".* FROM "users" WHERE "users"."id" = ?' => 3)
          end

          next unless connection[:prepared_statements]

          it "finds the end of each kind of literal and comment" do
            expect(logged(:literals).size).to eq Quoting.statements(way[:adapter]).size + Quoting::REFUSED.size
            expect(counted(:literals)).to include(Quoting.names(way[:adapter]).to_h { |name| [name, 1] })
          end

          it "times a query, and labels the samples inside it" do
            name = slow[way[:adapter]].last
            elapsed = answer(:slow)

            expect(queries(:slow).fetch(name)).to include(count: 1, total: be_between(elapsed / 2, elapsed))
            expect(sampled(run, "query", name)).to be > elapsed / 2
            next unless way[:adapter] == "sqlite"

            expect(queries(:slow, "--type", "cpu").fetch(name)[:total]).to be > 10 * Operations::MILLISECOND
          end
        end
      end
    end
  end
end
