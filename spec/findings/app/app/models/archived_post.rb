# frozen_string_literal: true

# The archive has a pool of its own, which is too small for the threads that use it.
class ArchivedPost < ApplicationRecord
  self.table_name = "posts"
  establish_connection ApplicationRecord.connection_db_config.configuration_hash.merge(pool: 1)
end
