production:
  adapter: sqlite3
  database: <%= ENV.fetch("DEMO_DATABASE") %>
  pool: 10
  timeout: 5000
