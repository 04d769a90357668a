# frozen_string_literal: true

# The hardest case: requests that do little but make queries, of a database that answers in microseconds.
require "logger"
require "rails"
require "active_record/railtie"
require "action_controller/railtie"

ENV["DATABASE_URL"] = "sqlite3:#{Dir.pwd}/short.sqlite3?pool=10"

class Short < Rails::Application
  config.load_defaults 7.2
  config.enable_reloading = false
  config.eager_load = true
  config.secret_key_base = "a benchmark that listens on loopback only"
  config.logger = ActiveSupport::Logger.new($stderr)
  config.log_level = :warn
end

Short.initialize!
Short.routes.draw { get "posts(/:id)/:view", to: "posts#show" }

ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table(:posts) { |table| table.string :title }
  create_table(:comments) { |table| table.references(:post) && table.string(:body) }
end

class Post < ActiveRecord::Base
  has_many :comments
end

class Comment < ActiveRecord::Base; end

Post.insert_all(Array.new(100) { |at| { title: "Post #{at}" } })
Comment.insert_all(Array.new(300) { |at| { post_id: (at / 3) + 1, body: "Comment #{at}" } })

FileUtils.mkdir_p("views/posts")
File.write("views/posts/show.html.erb", "<h1><%= post.title %></h1><%= render 'comments', comments: post.comments %>")
File.write("views/posts/_comments.html.erb", "<% comments.each do |it| %><p><%= it.body %></p><% end %>")

class PostsController < ActionController::Base
  prepend_view_path File.expand_path("views")

  # One query, three, two with two views, and eleven.
  def show
    post = Post.find(params[:id])
    case params[:view]
    when "one" then render json: post
    when "few" then render json: { post:, comments: post.comments.pluck(:body), count: post.comments.count }
    when "page" then render locals: { post: }
    else render json: Array.new(10) { |at| Comment.find(post.id + at).body }
    end
  end
end

module App
  TURNS = { boot: 40, warm: 16, timed: 40 }.freeze
  VIEWS = %w[one few page many].freeze

  def self.requests(turn) = Array.new(32) { |at| "GET /posts/#{((turn + at) % 100) + 1}/#{VIEWS[at % 4]}" }
end
