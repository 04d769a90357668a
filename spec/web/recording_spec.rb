# frozen_string_literal: true

require_relative "support/calls"

RSpec.describe "the recording of requests for the page" do
  include WebCalls

  let(:burn) { <<~RUBY }
    def cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
    def burn(seconds, start = cpu) = (nil while cpu - start < seconds)
    def left = burn(0.06)
    def right = burn(0.06)
  RUBY

  it "has only that request's samples, and leaves the profiler off between requests" do
    run = run_calls(burn + <<~'RUBY')
      gate = Queue.new
      threads = %i[left right].map { |name| Thread.new { get("/#{name}") { gate.pop && send(name) && nil || page } } }
      Thread.pass until gate.num_waiting == 2
      interval = DatadogProfiling::Collector.stats[:interval_ms]
      2.times { gate << true }
      reports = threads.map { |thread| read("#{link(thread.value)}/report") }
      report [reports.map { |html| html.scan(/Object#(?:left|right)/).uniq }, interval, sampling?]
    RUBY

    expect(run.json).to match [[["Object#left"], ["Object#right"]], be < 10, false]
    expect([run.warnings, run.profile_paths]).to all be_empty
  end

  it "leaves the Collector its interval, its requests and its samples" do
    run = run_calls(burn + <<~'RUBY', env: { "DD_PROFILING_ENABLED" => "true" })
      links = Array.new(10) { link(get("/orders") { DatadogProfiling.operation("query", "SELECT 1") { left } || page }) }
      during = nil
      get("/orders") { page.tap { during = DatadogProfiling::Collector.stats.values_at(:running, :interval_ms) } }
      report [read(links.last)[/\d+ query in/], during]
    RUBY
    samples = run.samples.under("Object#left")

    expect(run.json).to eq ["1 query in", [true, 10]]
    expect(run.profiles.flat_map { _1.metadata[:endpoints] }).to match [include(name: "GET /orders", count: 11)]
    expect(samples.by_label("trace endpoint").keys).to eq ["GET /orders"]
    expect(samples.total).to be_within(1.2e8).of(6e8)
    expect(run.warnings).to be_empty
  end

  context "when anything goes", :once do
    it "passes errors and throws on unchanged, and stops the profiler" do
      run = run_calls(<<~'RUBY')
        error = NoMemoryError.new("mine")
        body = Object.new.tap { _1.define_singleton_method(:to_ary) { raise error } }
        raised = [proc { raise error }, proc { [*page.first(2), body] }].map do |app|
          get("/a", &app)
        rescue NoMemoryError => e
          e.equal?(error) && e.cause.nil?
        end
        others = [catch(:async) { get("/b") { throw :async, 7 } }, get("/c") { nil }]
        report [raised, others, sampling?, read("/_profiling").scan(/NoMemoryError|no response/).tally]
      RUBY

      expect(run.json).to eq [[true, true], [7, nil], false, { NoMemoryError: 2, "no response": 2 }]
    end

    it "keeps paths, names and statements as text" do
      run = run_calls(<<~'RUBY')
        tag = "<img src=x>"
        response = get("/#{tag}\xFF\u202E".b, SCRIPT_NAME: %(//"#{tag}\r\n)) do |env|
          env["datadog_profiling.endpoint"] = tag
          7.times { DatadogProfiling.operation("query", %(SELECT 1 FROM "#{tag}")) { DatadogProfiling.operation(tag, tag) {} } }
          page
        end
        pages = ["", link(response)[%r{/\h+\z}], "#{link(response)[%r{/\h+\z}]}/report"].map { read("/_profiling#{_1}") }
        report [link(response), response[2].join, *pages.map { _1.dup.force_encoding("UTF-8") }]
      RUBY
      link, *pages = run.json

      expect(link).to start_with "/%22%3Cimg%20src=x%3E%0D%0A/_profiling/"
      expect(pages.grep(/<img/)).to be_empty
      expect(pages[1]).to include "/&lt;img src=x&gt;\uFFFD\uFFFD</a><small>&lt;img src=x&gt;</small>"
    end

    it "records a request once, whatever layers it passes" do
      run = run_calls(<<~'RUBY')
        response = get("/outer") { |env| get("/inner") && serve(env) }
        report [response[2].join.scan("<a ").size, read("/_profiling").scan(%r{">GET /\w+</a>})]
      RUBY

      expect(run.json).to eq [1, ['">GET /outer</a>']]
    end

    it "keeps the latest requests, which static files do not push out" do
      run = run_calls(<<~'RUBY')
        first = link(get("/first"))
        105.times { get("/page/#{_1}") }
        55.times { get("/style/#{_1}.css") }
        report [read("/_profiling").scan(%r{">GET /(\w+/\d+)}).flatten, get(first)[0], read(first)["no longer kept"]]
      RUBY

      listed = 104.downto(5).map { "page/#{_1}" } + 54.downto(5).map { "style/#{_1}" }
      expect(run.json).to eq [listed, 404, "no longer kept"]
      expect(Dir["#{scratch}/*/*/*"].size).to eq 150
    end

    it "ends the recordings of bodies that are never closed, and says so" do
      run = run_calls(<<~'RUBY')
        require "rack/body_proxy"
        links = Array.new(40) { link(get("/endless") { [200, {}, [].each] }) }
        first = read(links.first)
        Process.singleton_class.prepend(Module.new do
          def clock_gettime(clock, unit = :float_second) = super + (unit == :nanosecond ? 31_000_000_000 : 0)
        end)
        report [first["only its beginning"], sampling?, get("/_profiling/pages.css") && sampling?]
      RUBY

      expect(run.json).to eq ["only its beginning", true, false]
    end

    it "lists a request without a profile while too many are being recorded" do
      run = run_calls(<<~'RUBY')
        gate = Queue.new
        threads = Array.new(64) { Thread.new { get("/slow") { gate.pop || page } } }
        Thread.pass until gate.num_waiting == 64
        last = read(link(get("/last")))
        gate.close && threads.each(&:join)
        report [last[/It has no profile.*?\./], sampling?]
      RUBY

      expect(run.json).to eq ["It has no profile, because 64 other requests were being recorded.", false]
    end

    it "follows the thread where the names of requests are switched off" do
      source = 'report read(link(get("/a") { DatadogProfiling.operation("query", "SELECT 1") { page } }))'
      run = run_calls(source, env: { "DD_PROFILING_ENDPOINT_COLLECTION_ENABLED" => "false" })

      expect(run.json).to include "1 query in"
    end

    it "refuses a folder that others can read, and the application runs on" do
      folder = File.join(scratch, "datadog-profiling-web-#{Process.euid}")
      FileUtils.mkdir_p(folder, mode: 0o755)
      run = run_calls('report [get("/a") == page, get("/b") == page, get("/_profiling")[0], read("/_profiling")]')
      cause = "#{folder} is not a folder that only this user can read. Remove it, or set TMPDIR."

      expect(run.json).to eq [true, true, 500, "This page could not be made: #{cause}\n"]
      expect([run.warnings, Dir.children(folder)]).to eq [["/_profiling could not keep requests: #{cause}"], []]
    end

    it "needs no set-up in Sinatra" do
      run = run_calls(<<~'RUBY', env: { "RACK_ENV" => nil })
        require "sinatra/base"
        require "rack/mock"
        client = Rack::MockRequest.new(Sinatra.new { get("/users/:id") { "<html><body>Ann</body></html>" } })
        report client.get(client.get("/users/7").body[/<a .*?href="(.*?)"/, 1]).body
      RUBY

      expect(run.json).to include "<h1>GET /users/7</h1>", "GET /users/:id"
    end
  end
end
