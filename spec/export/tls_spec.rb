# frozen_string_literal: true

RSpec.describe "TLS and proxies", :once do
  include ExportHelpers

  let(:authority) { Authority.new }

  def flush_to(agent, env = { "SSL_CERT_FILE" => authority.path })
    exporting("done Collector.flush", { "DD_TRACE_AGENT_URL" => agent.url, **env })
  end

  it "trusts a root file or a folder of roots" do
    agent = Backend.new(DatadogUpload, tls: authority.context)
    flush_to(agent)
    flush_to(agent, { "SSL_CERT_DIR" => "#{scratch}/none:#{File.dirname(authority.path)}" })
    expect(agent.uploads.size).to eq(2)
  end

  {
    "from another authority" => [-> { Authority.new.context }, /UnknownIssuer/],
    "for another name" => [-> { authority.context("DNS:other.test") }, /not valid for name/],
    "that has expired" => [-> { authority.context(expired: true) }, /expired/]
  }.each do |fault, (context, cause)|
    it "sends nothing to a server with a certificate #{fault}" do
      agent = Backend.new(DatadogUpload, tls: instance_exec(&context))
      child = flush_to(agent)
      expect([result(child), agent.requests]).to eq([false, []])
      expect(child.warnings).to contain_exactly(match(cause).and(include("TLS failed")))
    end
  end

  it "names a root file that cannot be used" do
    child = flush_to(Backend.new(DatadogUpload, tls: authority.context),
                     { "SSL_CERT_FILE" => scratch_file("a.pem", "x") })
    expect(child.warnings).to contain_exactly(include("a.pem holds no certificate"))
  end

  it "shows a client certificate to an OTLP endpoint" do
    server = Backend.new(nil, script: [200] * 9, tls: authority.context(clients: true))
    certificate, key = authority.client
    child = exporting("burn 0.05; done Collector.flush",
                      { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => server.url,
                        "OTEL_EXPORTER_OTLP_CERTIFICATE" => authority.path, "OTEL_EXPORTER_OTLP_CLIENT_KEY" => key,
                        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE" => certificate })
    expect([result(child), server.requests]).to match([true, be_any])
  end

  it "uploads without an agent through a proxy, and keeps the key out of logs and profiles" do
    intake = Backend.new(DatadogUpload, script: [[403, {}, "k3y-s3cret is revoked"]],
                                        tls: authority.context("DNS:intake.profile.site.test"))
    proxy = Tunnel.new(intake)
    child = exporting("Collector.flush; error = stats(:agentless); Collector.flush; done error",
                      { "DD_PROFILING_AGENTLESS" => "true", "DD_API_KEY" => "k3y-s3cret\r", "DD_SITE" => "site.test",
                        "HTTPS_PROXY" => proxy.url("me:pw@127.0.0.1"), "SSL_CERT_FILE" => authority.path,
                        "DD_PROFILING_COMPRESSION" => "none" })

    expect(proxy.requests.map { |request| [request.verb, request.target, request.headers["proxy-authorization"]] })
      .to eq([["CONNECT", "intake.profile.site.test:443", "Basic #{["me:pw"].pack("m0")}"]] * 2)
    expect(intake.uploads.first.headers.values_at("dd-api-key", "proxy-authorization")).to eq(["k3y-s3cret", nil])
    expect(child.warnings.first).to include("403 Forbidden ((hidden) is revoked)")
    written = [child.stdout, child.stderr, *intake.requests.map(&:body), *child.profile_paths.map { File.binread(_1) }]
    expect(written.map(&:b).join).not_to include("s3cret")
  end

  it "sends plain HTTP to a proxy by its full URL" do
    proxy = Backend.new(PyroscopePush)
    exporting("burn 0.05; done Collector.flush",
              { "DD_PROFILING_PYROSCOPE_URL" => "http://pyroscope.test:4040", "http_proxy" => proxy.url })
    expect(proxy.requests.map(&:target).uniq).to eq(["http://pyroscope.test:4040/push.v1.PusherService/Push"])
    expect(proxy.uploads.size).to eq(proxy.requests.size)
  end
end
