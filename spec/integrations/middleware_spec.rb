# frozen_string_literal: true

RSpec.describe "DatadogProfiling::Middleware" do
  include IntegrationHelpers

  let(:prelude) { <<~RUBY }
    require "rack/body_proxy"
    def call(path, verb: "GET", &app)
      DatadogProfiling::Middleware.new(app).call("REQUEST_METHOD" => verb, "PATH_INFO" => path)
    end
    def ok = [200, {}, ["ok"]]
  RUBY

  def run_rack(source) = run_burning(prelude + source)

  it "labels the application and its streamed body, and nothing after" do
    run = run_rack(<<~RUBY)
      stream = Struct.new(:closed) do
        def each = yield(Burn.in_body)
        def close = self.closed = true
      end.new
      _, _, body = call("/exports/7") { Burn.in_app; [200, {}, stream].freeze }
      body.each {}
      body.close
      Burn.afterwards
      abort "the body was not closed" unless stream.closed
    RUBY

    expect(%w[in_app in_body afterwards].map do
             labels_at(run, _1)
           end).to eq [["GET /exports/*"], ["GET /exports/*"], [nil]]
    expect(request_counts(run)).to eq("GET /exports/*" => 1)
  end

  it "gives the server a body that can do what the application's can, and no more" do
    run = run_rack(<<~RUBY)
      file = Struct.new(:to_path) { def each = yield("text") }.new("/a.txt")
      whole = Class.new { def to_ary = ["text"] }.new
      bodies = { "/file" => file, "/stream" => ->(out) { out << "text" }, "/whole" => whole }.map do |path, body|
        call(path) { [200, {}, body] }.last
      end
      print bodies.map { |body| %i[each call to_path to_ary close].select { body.respond_to?(_1) } }.inspect
      print [bodies[0].to_path, bodies[1].call(+""), bodies[2].to_ary].inspect
      Burn.afterwards
    RUBY

    expect(run.stdout)
      .to eq '[[:each, :to_path, :close], [:call, :close], [:to_ary, :close]]["/a.txt", "text", ["text"]]'
    expect(labels_at(run, "afterwards")).to eq [nil]
  end

  it "makes three objects for a request that has a name and an ID" do
    run = run_rack(<<~RUBY)
      context, response = DatadogProfiling.const_get(:Context), [200, {}, [].each]
      app = DatadogProfiling::Middleware.new(->(_) { context.offer_action(:Cart.name, :show.name, 3) || response })
      env = { "PATH_INFO" => "/cart", "action_dispatch.request_id" => "abc" }
      serve = -> { [GC.stat(:total_allocated_objects), 5_000.times { app.call(env).last.close }].first }
      first, second = Array.new(3) { serve.call }.last(2)
      print((second - first) / 5_000)
    RUBY

    expect([run.stdout, request_counts(run)]).to eq ["3", { "Cart#show" => 15_000 }]
  end

  it "keeps IDs and secrets out of names" do
    run = run_rack(<<~RUBY)
      ["/", "", "/health", "/health/", "/users/alice", "/api/v2/users/7/keys", "/9f86d081884c", "/\\xff"].each do |path|
        call(path) { ok }
      end
      call("/wp-admin") { [404, {}, []] }
      call("/health", verb: "BREW") { ok }
    RUBY

    expect(request_counts(run)).to eq("GET /" => 2, "GET /health" => 2, "GET /users/*" => 1, "GET /*" => 2,
                                      "GET /api/v2/users/*" => 1, "GET (not found)" => 1, "OTHER /health" => 1)
  end

  it "limits the names that clients can make" do
    run = run_rack(<<~RUBY)
      ['aa', *'aa'..'zz', 'aa'].each { |word| call("/" + word) { ok } }
    RUBY

    expect(request_counts(run)).to include("GET /aa" => 3, "GET (other)" => 576).and have_attributes(size: 101)
  end

  it "takes the application's own name for a request" do
    run = run_rack(<<~RUBY)
      call("/graphql") { |env| Burn.before_naming; env["datadog_profiling.endpoint"] = :CartQuery; ok }
    RUBY

    expect(labels_at(run, "before_naming")).to eq ["CartQuery"]
  end

  it "ends a request that raises, throws, takes over the socket or is never closed" do
    run = run_rack(<<~RUBY)
      call("/raises") { raise "boom" } rescue puts $!.message
      catch(:halt) { call("/throws") { throw :halt } }
      call("/cable") { [-1, {}, nil] }
      Burn.between
      call("/unclosed") { [200, {}, [].each] }
      call("/next") { Burn.in_next; ok }
    RUBY

    expect(run.stdout).to eq "boom\n"
    expect(%w[between in_next].map { labels_at(run, _1) }).to eq [[nil], ["GET /next"]]
    expect(request_counts(run)).to eq(%w[raises throws cable unclosed next].to_h { ["GET /#{_1}", 1] })
  end

  it "counts a request once when it is in the stack twice" do
    run = run_rack("call('/twice') { call('/twice') { ok } }")

    expect(request_counts(run)).to eq("GET /twice" => 1)
  end

  it "hands back the very same response when the profiler is off" do
    run = run_ruby(prelude + <<~RUBY, flags: ["-rdatadog-profiling"])
      response = [200, {}, [].each]
      print call("/") { response }.equal?(response)
    RUBY

    expect([run.stdout, run.stderr, run.profiles]).to eq ["true", "", []]
  end

  it "is not needed for Sinatra, whose routes name its requests", :once do
    run = run_burning(<<~RUBY)
      require "sinatra/base"
      require "rack/mock"
      app = Class.new(Sinatra::Base) do
        set :environment, :production
        before { Burn.in_filter }
        get("/users/:id") { "hello" }
      end
      %w[/users/1 /users/2].each { |path| print Rack::MockRequest.new(app).get(path).body }
    RUBY

    expect(run.stdout).to eq "hellohello"
    expect(labels_at(run, "in_filter")).to eq ["GET /users/:id"]
    expect(request_counts(run)).to eq("GET /users/:id" => 2)
  end
end
