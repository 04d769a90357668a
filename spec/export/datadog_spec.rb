# frozen_string_literal: true

require "etc"

RSpec.describe "Upload to Datadog", :once do
  include ExportHelpers

  let(:agent) { Backend.new(DatadogUpload) }
  let(:env) { { "DD_TRACE_AGENT_URL" => agent.url } }

  it "has the tags, the files and the profile, in Datadog's dialect" do
    env.update(ExportHelpers::ALL_TYPES,
               "DD_SERVICE" => "shop", "DD_ENV" => "qa", "DD_TAGS" => "team:cart,env:no,language:no",
               "DD_GIT_REPOSITORY_URL" => "https://me:pw@git.test/shop", "DD_GIT_COMMIT_SHA" => "abc",
               "DD_EXTERNAL_ENV" => "it-false,cn-web")
    child = exporting(ExportHelpers::EVERYTHING, env)
    expect([result(child), agent.violations, child.warnings.grep(/deliver/)]).to eq([true, [], []])

    upload = agent.uploads.first
    expect(upload.headers).to include("datadog-external-env" => "it-false,cn-web")
    expect(upload.tags).to include("service" => "shop", "env" => "qa", "team" => "cart", "language" => "ruby",
                                   "git.repository_url" => "https://git.test/shop", "git.commit.sha" => "abc",
                                   "process_id" => child.pid.to_s, "profile_seq" => "0", "host" => Socket.gethostname)
    expect(upload.event).to include("endpoint_counts" => { "Cart#show" => 1 },
                                    "process_tags" => include("entrypoint.name:script.rb"))
    expect(upload.json("code-provenance.json")["v1"]).to include(include("name" => "stdlib", "version" => RUBY_VERSION))
    expect(upload.json("metrics.json").to_h.keys)
      .to eq(RUBY_VERSION < "3.2" ? [] : %w[ruby_global_lock_wait_time_total])

    samples = upload.profile.samples
    types = child.profiles.first.sample_types.keys.grep_v(/\Apeak-rss-growth|\Aoperation-/)
    expect(types.map { |type| samples.total(type) }).to eq(types.map { |type| child.samples.total(type) })
    expect(samples.under("Object#burn").map(&:labels))
      .to include(include("trace endpoint" => "Cart#show", "span id" => -2, "local root span id" => 5))
    expect(samples.flat_map { |sample| sample.labels.keys }).not_to include("request id", "trace id")
    expect(samples.labelled("thread id" => "GC").map(&:stack).uniq)
      .to eq([[Pprof::Frame.new("", "Garbage Collection", 0)]])
    expect(upload.profile.sample_types.keys.grep(/operation/)).to be_empty
    expect(samples.total("timeline")).to be_positive
  end

  describe "the event" do
    def event(source, env) = exporting("#{source}; done Collector.flush", env).then { agent.uploads.last.event }

    it "describes the platform, the runtime, the application and the profiler" do
      env.update("DD_SERVICE" => "shop", "DD_ENV" => "qa", "DD_VERSION" => "2", "RUBY_GC_HEAP_GROWTH_FACTOR" => "1.5")
      info = {
        "platform" => include("container_id", "hostname" => Socket.gethostname, "kernel_name" => Etc.uname[:sysname],
                                              "kernel_release" => Etc.uname[:release]),
        "runtime" => { "engine" => "ruby", "version" => RUBY_VERSION, "platform" => RUBY_PLATFORM,
                       "gc_tuning" => include("RUBY_GC_HEAP_GROWTH_FACTOR" => "1.5") },
        "application" => { "service" => "shop", "env" => "qa", "version" => "2", "start_time" => end_with("Z") },
        "profiler" => include("version", "settings" => include("max_frames" => 400))
      }
      expect(event("", env)).to include("internal" => include("audit" => include("overhead_ns")), "info" => info)
      expect(agent.uploads.last.parts.except("event").values).to all(start_with("\x28\xb5\x2f\xfd".b))
    end

    it "has the process tags, which say who chose the service" do
      rails = 'Collector.stop; require "rails"; module MyShop; class App < Rails::Application; end end; Collector.start'
      tags = [["", {}], [rails, { "DD_SERVICE" => "shop" }]].map do |source, more|
        event(source, env.merge(more))["process_tags"].split(",").to_h { |tag| tag.split(":") }
      end
      entrypoint = { "entrypoint.name" => "script.rb", "entrypoint.type" => "script",
                     "entrypoint.basedir" => /./, "entrypoint.workdir" => /./ }
      expect(tags).to match([{ **entrypoint, "svc.auto" => "script" },
                             { **entrypoint, "svc.user" => "true", "rails.application" => "my_shop" }])
    end
  end

  it "gives each kind of sample the types and labels that Datadog's profiler gives it" do
    child = exporting(<<~RUBY + ExportHelpers::EVERYTHING, env.merge(ExportHelpers::ALL_TYPES))
      reader, _writer = IO.pipe
      { "napper" => -> { sleep }, "popper" => -> { Queue.new.pop }, "reader" => -> { reader.read },
        "joiner" => -> { Thread.new { sleep }.join } }
        .each { |name, wait| Thread.new { wait.call }.name = name }
      sleep 0.2
    RUBY
    expect(agent.violations).to be_empty
    profile = agent.uploads.first.profile
    expect(profile.sample_types.keys).to include(*%w[cpu-time cpu-samples wall-time alloc-samples timeline
                                                     alloc-samples-unscaled heap-live-samples heap-live-size])
    of = ->(type) { profile.samples.select { |sample| sample.values[type].positive? } }
    period = profile.time_nanos..(profile.time_nanos + profile.duration_nanos)
    timed = include("thread id" => /\A(\d+ \(\d+\)|GC)\z/, "thread name" => /./, "end_timestamp_ns" => period)

    expect(of["wall-time"].map(&:labels)).to all(timed.and(include("state")))
    expect(of["cpu-time"].map(&:labels)).to all(timed.and(include("state" => "had cpu")))
    states = of["wall-time"].map { |sample| sample.labels.values_at("thread name", "state", "state detail").compact }
    expect(states).to include(%w[napper sleeping], %w[popper waiting], %w[reader waiting io], %w[joiner blocked])
    expect(of["timeline"].map(&:labels))
      .to all(include("thread name" => "Garbage Collection", "event" => "gc", "gc type" => /\A(minor|major)\z/))
      .and include(include("gc type" => "major", "gc cause" => "GC.start()", "gc reason" => "requested (FORCE)"))
    expect(of["alloc-samples"].map(&:labels))
      .to include(include("allocation class" => "Object", "ruby vm type" => "T_OBJECT", "thread name" => "main",
                          "trace endpoint" => "Cart#show", "local root span id" => 5))
    expect(of["heap-live-samples"].map(&:labels)).to all(include("allocation class", "gc gen age" => be >= 1))
    expect(of["timeline"].total("timeline")).to eq(child.samples.labelled("event" => "gc").total("wall-time"))
  end

  it "numbers the profiles of each process from 0, under its own runtime ID" do
    exporting("Collector.flush; Process.wait(fork { done Collector.flush }); done Collector.flush", env)
    first, forked, second = agent.uploads.map { |upload| upload.tags.values_at("runtime-id", "profile_seq") }
    expect(first.first).to match(/\A\h{8}-\h{4}-4\h{3}-[89ab]\h{3}-\h{12}\z/)
    expect([first.last, forked.last, second]).to eq(["0", "0", [first.first, "1"]])
    expect(forked.first).not_to eq(first.first)
  end

  it "sends the last profile at exit" do
    exporting("sleep 1.1", env.merge("DD_PROFILING_SHUTDOWN_TIMEOUT" => 30))
    expect(agent.uploads.size).to eq(1)
  end

  it "reaches an agent over a Unix socket, and by name and port" do
    socket = Backend.new(DatadogUpload, socket: File.join(scratch, "apm.socket"))
    exporting("done Collector.flush", { "DD_TRACE_AGENT_URL" => socket.url })
    exporting("done Collector.flush", { "DD_AGENT_HOST" => "localhost", "DD_TRACE_AGENT_PORT" => agent.port })
    expect([socket.uploads.size, agent.uploads.size]).to eq([1, 1])
  end

  it "reaches an agent at an IPv6 address" do
    skip "no IPv6 loopback" if Socket.ip_address_list.none?(&:ipv6_loopback?)
    agent = Backend.new(DatadogUpload, host: "::1")
    exporting("done Collector.flush", { "DD_AGENT_HOST" => "::1", "DD_TRACE_AGENT_PORT" => agent.port })
    expect(agent.uploads.size).to eq(1)
  end

  { nil => %i[gzip zstd], "none" => %i[none none], "gzip-9" => %i[gzip gzip], "zstd-5" => %i[zstd zstd] }
    .each do |compression, encodings|
    it "compresses once when DD_PROFILING_COMPRESSION is #{compression.inspect}" do
      child = exporting("done Collector.flush", env.merge("DD_PROFILING_COMPRESSION" => compression))
      expect([*child.profiles, agent.uploads.first.profile].map(&:encoding)).to eq(encodings)
    end
  end

  it "is received by ddapm-test-agent, over TCP and over a Unix socket" do
    require "net/http"
    port, *others = Tools.free_ports(3)
    socket = File.join(scratch, "apm.socket")
    RubyProcess.new([Tools.test_agent, "--host", "127.0.0.1", "--port", port, "--otlp-http-port", others.first,
                     "--otlp-grpc-port", others.last, "--trace-uds-socket", socket].map(&:to_s))
    received = lambda do
      JSON.parse(Net::HTTP.get("127.0.0.1", "/test/session/requests", port))
    rescue Errno::ECONNREFUSED
      nil
    end
    eventually("the test agent", timeout: 60) { File.socket?(socket) && received.call }

    children = ["http://127.0.0.1:#{port}", "unix://#{socket}"].map do |url|
      exporting("burn; done Collector.flush", { "DD_TRACE_AGENT_URL" => url })
    end
    uploads = received.call.map do |request|
      DatadogUpload.new(Backend::Request.new("POST", request["url"], request["headers"].transform_keys(&:downcase),
                                             request["body"].unpack1("m")))
    end
    plain = uploads.map { |upload| Open3.capture2("zstd", "-dc", stdin_data: upload.parts["profile.pprof"]).first }
    expect(plain.map { |bytes| go_total(bytes, "cpu-time") }).to eq(children.map { |child| child.samples.total })
    expect(uploads.map { |upload| upload.profile.samples.under("Object#burn").total }).to all(be > 5e7)
  end
end
