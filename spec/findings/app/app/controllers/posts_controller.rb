# frozen_string_literal: true

class PostsController < ApplicationController
  def index
    render json: Post.latest.map(&:byline)
  end

  def feed
    @posts = Post.latest.to_a
  end

  def preloaded
    posts = Post.latest.includes(:author).to_a # innocent: n_plus_one
    render json: posts.map { |post| post.author.name } # innocent: n_plus_one
  end

  def batched
    titles = []
    Post.find_each(batch_size: 10) { |post| titles << post.title } # innocent: n_plus_one
    render json: titles.size
  end

  def totals
    render json: [1, 2, 3].map { |id| Comment.where(post_id: id).count } # innocent: n_plus_one
  end
end
