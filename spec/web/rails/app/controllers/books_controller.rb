# frozen_string_literal: true

class BooksController < ActionController::Base
  PAGE = "<!doctype html><html><body>Books</body></html>"

  layout "application"

  def index
    @books = Book.order(:id).to_a
  end

  def search = render(json: Book.where("title = '#{params[:title].delete("'")}'").to_a)

  # Each query comes while all the other requests are under way.
  def meet
    gather("arrived")
    Integer(params[:queries]).times { |id| Book.where(id:).to_a }
    gather("done")
    head :ok
  end

  def missing = render(html: PAGE.html_safe, status: :not_found)

  def crash = raise(KeyError, "a secret in a message")

  def download = send_file(Rails.root.join("public/page.html"), type: "text/html", disposition: "inline")

  def stream
    headers["Content-Type"] = "text/html"
    headers["Last-Modified"] = Time.now.httpdate
    self.response_body = [PAGE].each
  end

  def cached = stale?(etag: "one") && render(html: PAGE.html_safe)

  private

  def gather(stage)
    File.write("#{stage}-#{params[:queries]}", "")
    ActiveSupport::Dependencies.interlock.permit_concurrent_loads { sleep 0.005 until Dir["#{stage}-*"].size == 3 }
  end
end
