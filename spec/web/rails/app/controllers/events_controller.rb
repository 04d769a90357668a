# frozen_string_literal: true

class EventsController < ActionController::Base
  include ActionController::Live

  def index
    headers["Content-Type"] = "text/html"
    headers["Last-Modified"] = Time.now.httpdate
    response.stream.write("<html><body>first")
    sleep 0.005 until File.exist?("released")
    response.stream.write(" #{ActiveRecord::Base.connection.select_value("SELECT count(*) FROM books")}</body></html>")
  ensure
    response.stream.close
  end
end
