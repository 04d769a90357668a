# frozen_string_literal: true

require_relative "support/counting_server"
require_relative "support/operations"

RSpec.describe "Net::HTTP's requests", :once do
  include Operations

  let(:servers) { Array.new(3) { CountingServer.new } }

  after { servers.each(&:stop) }

  it "counts and times them by host, and stores no path, query string or password", :aggregate_failures do
    busy, kept, slow = servers
    run = run_program("http_calls", env: { "HOSTS" => servers.map(&:host).join(" ") })
    eventually("the abandoned request") { slow.requests.size == 2 }

    expect(run.json).to include(bodies: ["answer"], status: "500", error: "Net::ReadTimeout")
    expect([busy.requests.size, kept.requests.size, kept.connections]).to eq [9, 4, 1]
    expect(servers.flat_map(&:requests).map(&:target)).to all include(Quoting::WORD)
    expect(leaks(run) + run.warnings).to be_empty
    expect(counts(run, "host")).to eq(servers.to_h { |server| [server.host, server.requests.size] })
    expect(rows(run, "host").dig(slow.host, :total)).to be_between(250 * Operations::MILLISECOND, run.json[:elapsed])
    expect(sampled(run, "host", slow.host)).to be > 125 * Operations::MILLISECOND
  end

  it "does not count the time that an open connection lies idle" do
    run = run_profiled(<<~RUBY)
      require "net/http"
      now = -> { Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond) }
      started = now.call
      idle = Net::HTTP.start(*#{servers.first.host.split(":")}) do |http|
        http.get("/")
        now.call.then { |before| sleep(0.1) && now.call - before }
      end
      puts now.call - started - idle
    RUBY

    expect(rows(run, "host").fetch(servers.first.host)).to include(count: 1, total: be_between(1, run.json))
  end

  wrappers = {
    "alias-chains" => <<~RUBY,
      class Net::HTTP
        alias request_without_other request
        def request(...) = CALLS.push(:request).then { request_without_other(...) }

        private

        alias connect_without_other connect
        def connect = CALLS.push(:connect).then { connect_without_other }
      end
    RUBY
    "prepends to" => <<~RUBY
      Net::HTTP.prepend(Module.new do
        def request(...) = CALLS.push(:request).then { super(...) }

        private def connect = CALLS.push(:connect).then { super() }
      end)
    RUBY
  }

  wrappers.to_a.product(%w[before after]).each do |(way, wrapper), order|
    it "counts each once when another library #{way} `request` and `connect` #{order} the profiler starts" do
      steps = [wrapper, "DatadogProfiling::Collector.start"]
      run = run_ruby(<<~RUBY, flags: %w[-rdatadog-profiling -rjson -rnet/http])
        CALLS = []
        #{(order == "before" ? steps : steps.reverse).join("\n")}
        bodies = Net::HTTP.start(*#{servers.first.host.split(":")}) { |http| Array.new(2) { http.get("/").body } }
        puts JSON.generate(bodies:, calls: CALLS, hidden: Net::HTTP.private_method_defined?(:connect))
      RUBY

      expect(run.json).to eq(bodies: %w[answer answer], calls: %w[connect request request], hidden: true)
      expect(counts(run, "host")).to eq(servers.first.host => 2)
    end
  end
end
