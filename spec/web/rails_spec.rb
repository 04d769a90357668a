# frozen_string_literal: true

require_relative "support/server"

RSpec.describe "the page with Rails in development", :once do
  RailsStacks::VERSIONS.each do |version|
    stack = RailsStacks.find(version)

    context "with Rails #{version}", skip: (RailsStacks.missing(version) unless stack) do
      extend WebServer::Shared
      serving "rails", stack

      def path(name) = File.join(server.root, name)

      def warm_up = server.page_of("/books/index")

      it "has the queries of Rails's log, each with its line" do
        warm_up
        before = File.size(path("rails.log"))
        response = server.get("/books/index")
        page = server.read(server.link(response))
        logged = File.read(path("rails.log"), nil, before).scan(/ Load \(.*?\) +(SELECT .*?)(?:  \[.*)?$/).flatten.tally

        expect(logged.values).to eq [1, 12]
        logged.zip(%w[app/controllers/books_controller.rb:9 app/models/book.rb:7]) do |(statement, count), line|
          expect(page).to match(/^#{Regexp.escape(statement + line)}.*?^\|#{count}\|\|[\d.]+ m?s\|/m)
        end
        expect(response["Server-Timing"]).to match(/profiling-queries;dur=[\d.]+;desc="13 queries"\z/)
        expect(response["Server-Timing"]).to include "process_action.action_controller" unless version == "6.1"
        expect(server.read("/_profiling")).to match(%r{^GET /books/indexBooksController#index\|200\|.*\|13\|.*N\+1})
      end

      it "writes no profile, and has nothing to complain of" do
        warm_up
        expect([server.process.warnings.grep_v(/its host is not/), server.process.profile_paths]).to all be_empty
      end

      it "keeps the values of a statement and the query string out of the page and the disk" do
        expect(server.page_of("/books/search?title=Confidential")).to include "WHERE (title = ?)"
        stored = server.stored.map { |file| File.binread(file) }
        expect([stored.grep(/title = /).size, stored.grep(/Confidential/)]).to eq [1, []]
      end

      it "gives each of three requests at once only its own queries" do
        warm_up
        pages = [2, 3, 5].map { |count| Thread.new { server.page_of("/books/meet?queries=#{count}") } }.map(&:value)

        expect(pages.map { |page| page.scan(/FROM "books".*?^\|(\d+)\|/m).flatten }).to eq [["2"], ["3"], ["5"]]
      end

      it "badges error pages, and lists their errors" do
        responses = %w[missing crash].map { |action| server.get("/books/#{action}") }

        expect(responses.map { [_1.code, _1.body.b] })
          .to match [["404", a_string_matching(WebServer::BADGE)], ["500", a_string_matching(WebServer::BADGE)]]
        expect(server.read(server.link(responses.last))).to include "500 KeyError · BooksController#crash"
      end

      it "leaves files and streams alone, and lists static files apart" do
        bodies = %w[/books/download /page.html /books/stream /icon.svg].map { |one| server.get(one).body }
        page, icon = %w[page.html icon.svg].map { |name| File.read(path("public/#{name}")) }

        expect(bodies).to eq [page, page, "<!doctype html><html><body>Books</body></html>", icon]
        expect(server.read("/_profiling")).to match(%r{GET /page.html.*Static files.*GET /icon.svg}m)
      end

      it "passes a live stream on as it is written, and records its thread" do
        warm_up
        chunks = []
        response = server.get("/events") do |chunk|
          chunks << chunk
          FileUtils.touch(path("released"))
        end

        expect([chunks.first, chunks.join]).to eq ["<html><body>first", "<html><body>first 12</body></html>"]
        page = eventually { server.read(server.link(response)).then { _1 unless _1["unfinished"] } }
        expect(page).to include "SELECT count(*) FROM booksapp/controllers/events_controller.rb:11"
      end

      it "follows reloaded code, and says when a file has changed since a request" do
        model = path("app/models/book.rb")
        source = File.read(model)
        old = server.link(server.get("/books/index"))
        File.write(model, source.sub("  def byline", "\n\n  def byline"))

        expect(server.page_of("/books/index")).to include "app/models/book.rb:9 in Book#byline"
        expect(server.read(old)).to include "app/models/book.rb:7 in Book#byline", "The file has changed"
      ensure
        File.write(model, source)
      end

      it "answers the hosts that Rails allows, and leaves others to Rails" do
        responses = %w[library.example localhost rebound.example].map { server.get("/_profiling", "Host" => _1) }
        expect(responses.map { [_1.code, _1.body[/Latest requests|Blocked host/]] })
          .to eq [["200", "Latest requests"], ["200", "Latest requests"], ["403", "Blocked host"]]
      end
    end
  end
end
