# frozen_string_literal: true

class GroupedDigestJob < ActiveJob::Base
  def perform
    posts = Post.latest.to_a
    counts = Comment.where(post_id: posts.map(&:id)).group(:post_id).count # innocent: n_plus_one
    posts.map { |post| "#{post.title}: #{counts[post.id]} comments" } # innocent: n_plus_one
  end
end
