# frozen_string_literal: true

RSpec.describe "The choice of destinations", :once do
  include SettingsHelpers

  let(:socket) { "/var/run/datadog/apm.socket" }
  let(:agentless) { { "DD_PROFILING_AGENTLESS" => "true", "DD_API_KEY" => "key", "DD_SITE" => "datadoghq.eu" } }
  let(:folder) { { "DD_PROFILING_OUTPUT_DIR" => "/profiles" } }

  def with_socket(exists)
    allow(File).to receive(:exist?).and_call_original
    allow(File).to receive(:exist?).with(socket).and_return(exists)
  end

  def endpoint(env) = destinations(env).values.last.fetch(:endpoint)

  def agent(env) = endpoint(env).then { |found| found[:socket] || found[:url].delete_suffix("/profiling/v1/input") }

  it "finds the agent in the documented order" do
    with_socket(true)
    host = { "DD_AGENT_HOST" => "::1" }
    expect(agent(host.merge("DD_TRACE_AGENT_URL" => "HTTPS://Agent.test:1/path/"))).to eq("https://agent.test:1")
    expect(agent(host.merge("DD_TRACE_AGENT_URL" => "unix:///Run/a.sock"))).to eq("/Run/a.sock")
    expect(agent(host.merge("DD_TRACE_AGENT_URL" => "ftp://agent.test"))).to eq("http://[::1]:8126")
    expect(agent("DD_TRACE_AGENT_PORT" => "9")).to eq("http://127.0.0.1:9")
    expect(agent({})).to eq(socket)
    with_socket(false)
    expect(agent({})).to eq("http://127.0.0.1:8126")
  end

  it "uses the agent only if it is named or nothing else is" do
    expect(destinations(folder).keys).to eq(%w[folder])
    expect(destinations(folder.merge("DD_AGENT_HOST" => "a")).keys).to eq(%w[folder agent])
    expect(destinations(folder.merge("DD_PROFILING_AGENT_ENABLED" => "1")).keys).to eq(%w[folder agent])
    expect(destinations(folder.merge("DD_AGENT_HOST" => "a", "DD_PROFILING_AGENT_ENABLED" => "0")).keys)
      .to eq(%w[folder])
    expect(warnings).to be_empty
    expect(destinations("DD_PROFILING_AGENT_ENABLED" => "0")).to be_empty
    expect(warnings).to contain_exactly(include("leaves no destination"))
  end

  it "goes to the intake in place of the agent, given a key and a site" do
    expect(destinations(agentless.merge("DD_AGENT_HOST" => "a")).keys).to eq(%w[agentless])
    expect(endpoint(agentless)).to include(url: "https://intake.profile.datadoghq.eu/api/v2/profile",
                                           headers: include("dd-api-key" => "key"))
    expect(destinations(agentless.except("DD_SITE")).keys).to eq(%w[agent])
    expect(warnings).to eq(["DD_PROFILING_AGENTLESS is ignored: it needs DD_SITE."])
  end

  it "gives the agent neither the key nor a proxy" do
    found = endpoint("DD_AGENT_HOST" => "a", "DD_API_KEY" => "s3cret", "HTTP_PROXY" => "http://proxy.test")
    expect(found.inspect).not_to match(/s3cret|proxy/)
  end

  it "puts Pyroscope's route under the URL, with or without a trailing slash" do
    urls = ["p.test:4040/base", "http://p.test:4040/base/", "http://p.test:4040/base/push.v1.PusherService/Push"]
    expect(urls.map { |url| endpoint("DD_PROFILING_PYROSCOPE_URL" => url)[:url] }).to all(eq(urls.last))
  end

  it "sends OTLP only when profiles are asked for" do
    base = { "OTEL_EXPORTER_OTLP_ENDPOINT" => "http://c.test:4318/otel/", "OTEL_EXPORTER_OTLP_PROTOCOL" => "grpc" }
    own = { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => "http://p.test/custom" }
    expect(destinations(base).keys).to eq(%w[agent])
    expect(destinations(own.merge("OTEL_PROFILES_EXPORTER" => "none")).keys).to eq(%w[agent])
    expect(endpoint(own)[:url]).to eq("http://p.test/custom")
    expect(warnings).to be_empty
    expect(endpoint(base.merge("OTEL_PROFILES_EXPORTER" => "OTLP"))[:url])
      .to eq("http://c.test:4318/otel/v1development/profiles")
    expect(warnings).to contain_exactly(start_with('OTEL_EXPORTER_OTLP_PROTOCOL="grpc" is ignored'))
  end

  it "prefers OTLP's variables for profiles to the general ones" do
    env = { "OTEL_PROFILES_EXPORTER" => "otlp", "OTEL_EXPORTER_OTLP_HEADERS" => "a=1",
            "OTEL_EXPORTER_OTLP_PROFILES_HEADERS" => "B=x%3Dy", "OTEL_EXPORTER_OTLP_TIMEOUT" => "2500" }
    expect(endpoint(env)).to include(headers: { "b" => "x=y" }, timeout: 2.5)
  end

  it "never gives zstd to a backend that cannot read it" do
    env = folder.merge("DD_AGENT_HOST" => "a", "DD_PROFILING_PYROSCOPE_URL" => "p", "OTEL_PROFILES_EXPORTER" => "otlp")
    chosen = [nil, "none", "gzip-9", "zstd-3"].map do |wanted|
      places = destinations(env.merge("DD_PROFILING_COMPRESSION" => wanted))
      places.values_at("folder", "agent", "pyroscope", "otlp").map { |place| place[:compression] }
    end
    expect(chosen).to eq([%w[gzip zstd gzip gzip], %w[none] * 4, %w[gzip-9] * 4, %w[zstd-3 zstd-3 gzip gzip]])
  end
end
