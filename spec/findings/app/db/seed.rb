# frozen_string_literal: true

require "logger"
require "active_record"

ActiveRecord::Base.establish_connection(ENV.fetch("DATABASE_URL"))
ActiveRecord::Base.connection_pool.with_connection do |database|
  database.create_table(:authors, force: true) { |table| table.string :name }
  database.create_table(:posts, force: true) do |table|
    table.references :author
    table.string :title
  end
  database.create_table(:comments, force: true) { |table| table.references :post }
  database.create_table(:events, force: true) { |table| table.string :message }
  database.create_table(:documents, force: true) { |table| table.text :body }

  fill = lambda do |table, count, values|
    database.execute(<<~SQL)
      WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < #{count})
      INSERT INTO #{table} (#{values.keys.join(", ")}) SELECT #{values.values.join(", ")} FROM numbers
    SQL
    database.execute("ANALYZE #{table}")
  end
  fill.call(:authors, 200, name: "'Author ' || n")
  fill.call(:posts, 200, author_id: "n", title: "'Post ' || n")
  fill.call(:comments, 600, post_id: "n % 200 + 1")
  fill.call(:events, 130_000, message: "'Order ' || n || ' #{"Was Packed, Weighed And Labelled. " * 5}'")
  fill.call(:documents, 350, body: "'#{"All work and no play. " * 6_000}'")
end
