# frozen_string_literal: true

require "sqlite3"

File.open("seed.lock", "w") do |lock|
  lock.flock(File::LOCK_EX)
  SQLite3::Database.new("library.sqlite3").tap { |database| database.execute_batch(<<~SQL) }.close
    CREATE TABLE IF NOT EXISTS authors (id INTEGER PRIMARY KEY, name TEXT);
    CREATE TABLE IF NOT EXISTS books (id INTEGER PRIMARY KEY, title TEXT, author_id INTEGER);
    WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 12)
      INSERT OR IGNORE INTO authors SELECT i, 'Author ' || i FROM n;
    INSERT OR IGNORE INTO books SELECT id, 'Book ' || id, id FROM authors;
  SQL
end
