# DATABASE_URL gives the adapter and the database.
production:
  pool: 10
  timeout: 5000
