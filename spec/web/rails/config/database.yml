<%= Rails.env %>:
  adapter: sqlite3
  database: library.sqlite3
  pool: 10
  timeout: 20000
