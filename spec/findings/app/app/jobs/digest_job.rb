# frozen_string_literal: true

class DigestJob < ActiveJob::Base
  def perform
    Post.latest.map do |post|
      "#{post.title}: #{post.comments.size} comments" # fault: n_plus_one
    end
  end
end
