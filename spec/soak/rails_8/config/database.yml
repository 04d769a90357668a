production:
  adapter: sqlite3
  database: <%= ENV.fetch("DATABASE") %>
  timeout: 30000
