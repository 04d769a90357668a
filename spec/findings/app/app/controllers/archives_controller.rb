# frozen_string_literal: true

# Each sleep stands for slow storage, which is read while the request has a connection.
class ArchivesController < ApplicationController
  def show
    ArchivedPost.connection_pool.with_connection do # fault: connection_pool
      render plain: ArchivedPost.find(1).title
      sleep 0.02
    end
  end

  def current
    Post.connection_pool.with_connection do # innocent: connection_pool
      render plain: Post.find(1).title # innocent: connection_pool
      sleep 0.02 # innocent: connection_pool
    end
  end
end
