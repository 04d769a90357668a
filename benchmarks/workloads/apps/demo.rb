# frozen_string_literal: true

# The demo, with the requests of demo/load.rb. Its job runs inline, so that each turn has the same work.
ENV["DEMO_DATABASE"] = File.join(Dir.pwd, "shop.sqlite3")
require_relative "../../../demo/db/seed"

ActiveJob::Base.queue_adapter = :inline

module App
  TURNS = { boot: 40, warm: 8, timed: 24 }.freeze

  def self.requests(turn)
    id = (turn % 100) + 1
    ["GET /products", "GET /search?q=gift-#{turn}", "POST /orders?product_id=#{id}", "GET /products/#{id}",
     (turn % 8).zero? ? "GET /duplicates" : "GET /products/#{id + 1}"]
  end
end
