# frozen_string_literal: true

require_relative "support/server"

RSpec.describe "the page in a browser", :once do
  extend WebServer::Shared

  chromium = nil
  define_method(:browser) { chromium ||= Browser.new }
  after(:context) { chromium&.quit } # rubocop:disable RSpec/BeforeAfterAll

  def badge = "#datadog-profiling-badge"

  def of_badge(property, part = nil)
    browser.evaluate("getComputedStyle(document.querySelector(#{badge.to_json}), #{part.to_json}).#{property}")
  end

  context "with Rails in production, mounted, under two workers and a strict policy" do
    serving "rails", flags: %w[-w 2 -e production],
                     env: { "MOUNT" => "/shop", "DD_PROFILING_WEB_TOKEN" => "a+b/c=" }

    before { browser.visit(server.url("/shop/_profiling?token=a+b/c=")) }

    # Until it is gone, it can still accept a connection.
    def kill(worker)
      Process.kill("KILL", worker)
      eventually("the worker's end") { Process.kill(0, worker).zero? }
    rescue Errno::ESRCH
      nil
    end

    it "goes from the badge to the line of an N+1, and its flame graph" do
      expect(browser.evaluate("location.href + document.cookie")).to eq server.url("/shop/_profiling")
      browser.visit(server.url("/shop/books/index"))
      expect([browser.errors, of_badge("position")]).to eq [[], "fixed"]
      expect(of_badge("content", "::after")).to match(/\A" · [\d.]+ m?s · 1[34] queries"\z/)

      browser.follow(badge)
      lines = File.readlines(File.join(server.root, "app/models/book.rb"), chomp: true)
      number = lines.index { |line| line.include?("author.name") } + 1
      place = browser.texts("#findings h3").index("Repeated query (N+1)")
      expect(browser.texts("article:nth-of-type(#{place + 1}) :is(.place, mark[data-line='#{number}'])").map(&:chomp))
        .to eq ["app/models/book.rb:#{number}", lines[number - 1]]
      expect(browser.errors).to be_empty

      browser.follow("#flame h2 a")
      expect([browser.text("h1"), browser.evaluate("document.querySelector('#view-flame').hidden"), browser.errors])
        .to eq ["GET /shop/books/index", false, []]
    end

    it "shows the last request in the badge of a page that came from the browser's cache" do
      2.times { browser.visit(server.url("/shop/books/cached")) }
      browser.follow(badge)

      expect(browser.text(".about")).to start_with "304 · BooksController#cached"
    end

    it "fits a narrow window" do
      browser.visit(server.url("/shop/books/index"), width: 400)
      widths = [badge, "header a"].map do |link|
        browser.follow(link)
        browser.evaluate("document.documentElement.scrollWidth")
      end

      expect(widths).to all be <= 400
    end

    it "opens a request in the worker that did not serve it" do
      token = { "X-Profiling-Token" => "a+b/c=" }
      response = server.get("/shop/books/index", token)
      worker = Integer(response.body[/id="pid">(\d+)/, 1])
      server.read(server.link(response), token)
      kill(worker)

      expect(server.read(server.link(response), token)).to include "app/models/book.rb:7", "process #{worker}"
    end
  end

  context "with a content security policy" do
    serving "rack"

    { page: "fixed", own_origin: "fixed", nonce: "fixed", nothing: "static", two: "static", report_only: "static",
      meta: "static" }.each do |name, position|
      it "has a #{position} badge that works, and no violation: #{name}" do
        browser.visit(server.url("/on/#{name}"))
        expect([browser.errors, of_badge("position"), browser.text("p")]).to eq [[], position, "café"]

        browser.follow(badge)
        expect(browser.text("h1")).to eq "GET /on/#{name}"
      end
    end
  end
end
