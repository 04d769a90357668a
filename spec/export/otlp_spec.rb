# frozen_string_literal: true

RSpec.describe "Export over OTLP", :once do
  include ExportHelpers

  let(:server) { Backend.new(OtlpExport) }

  shared_examples "a receiver" do
    it "gets each sample type with its total, and the stacks, attributes, links and resource" do
      env = { "OTEL_PROFILES_EXPORTER" => "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT" => url, "OTEL_SERVICE_NAME" => "shop",
              "OTEL_RESOURCE_ATTRIBUTES" => "k8s.pod.name=web-1", "DD_ENV" => "qa", **ExportHelpers::ALL_TYPES }
      child = exporting(ExportHelpers::EVERYTHING, env)
      expect([result(child), child.warnings]).to eq([true, []])

      expect(received.map(&:resource)).to all(include("service.name" => "shop", "deployment.environment.name" => "qa",
                                                      "k8s.pod.name" => "web-1", "process.pid" => child.pid))
      samples, periods = %i[samples periods].map { |part| received.map(&part).inject(:merge) }
      sources = { "wall" => "wall-time", "alloc_objects" => "alloc-samples", "alloc_space" => "alloc-size",
                  "peak_rss_growth" => "peak-rss-growth", "inuse_objects" => "heap-live-samples",
                  "inuse_space" => "heap-live-size" }
      # A short program need not raise the peak, and a type without samples is not sent.
      totals = { "peak_rss_growth" => 0, **samples.to_h { |type, some| [type, some.total(type)] } }
      expect(totals.except("samples")).to eq(sources.transform_values { |type| child.samples.total(type) })
      expect(periods["samples"]).to match([be_within(1e6).of(1e7), "cpu", "nanoseconds"])
      expect(totals["samples"] * periods["samples"].first).to be_within(totals["samples"]).of(child.samples.total)

      local = child.samples.select { |sample| sample.values["wall-time"].positive? }
      expect(samples["wall"].map(&:stack).uniq).to match_array(local.map(&:stack).uniq)
      expect(samples["samples"].under("Object#burn").map(&:labels))
        .to be_any.and all(include("endpoint" => "Cart#show", "thread.name" => "main", "thread.id" => child.pid,
                                   "tenant.id" => "acme",
                                   "link" => %w[0af7651916cd43dd8448eb211c80319c 0000000000000005]))
      expect(samples["inuse_objects"].by_label("allocation.class", "inuse_objects"))
        .to eq(child.samples.by_label("allocation class", "heap-live-samples")).and include("Object")
    end

    it "accepts the probe of doctor" do
      run = run_command(RbConfig.ruby, File.join(RubyProcess::ROOT, "exe/datadog-profiling"), "doctor",
                        env: { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => url })
      expect(run.stdout).to include("#{url}/v1development/profiles: it answered 200 OK")
      expect(received.map(&:samples)).to all(be_empty)
    end
  end

  describe "to the OpenTelemetry Collector's receiver" do
    let(:url) { "http://127.0.0.1:#{Tools.free_port}" }
    let!(:collector) do
      skip "it is not built: run bin/test, and see #{Tools::CACHE}/otlp-collector/build.log" unless Tools.otlp_collector
      RubyProcess.new([Tools.otlp_collector, url.delete_prefix("http://")]).tap do |process|
        eventually("the Collector") { process.alive? ? process.stdout.start_with?("ready\n") : raise(process.inspect) }
      end
    end

    # It prints before it answers.
    def received
      collector.stdout.lines.drop(1).map do |line|
        snake_case = line.gsub(/"\w+":/) { |key| key.gsub(/[A-Z]/) { "_#{_1.downcase}" } }
        OtlpProfiles.new(JSON.parse(snake_case, symbolize_names: true), &:itself)
      end
    end

    it_behaves_like "a receiver"
  end

  describe "to OpenTelemetry's Python package" do
    let(:url) { server.url }

    def received = server.uploads

    it_behaves_like "a receiver"
  end

  describe "the resource" do
    let(:attributes) { "service.name=shop,service.version=2,deployment.environment.name=qa" }

    def main_attributes(env)
      # Only the first request is read, as each costs the start of a Python.
      server = Backend.new(nil, script: [200] * 9)
      exporting("GC.start; done Collector.flush", { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => server.url, **env })
      resource = OtlpExport.new(server.requests.first).resource
      resource.values_at("service.name", "service.version", "deployment.environment.name", "team")
    end

    it "has the service, version and environment of OTEL_RESOURCE_ATTRIBUTES, whatever DD_TAGS has" do
      expect(main_attributes("OTEL_RESOURCE_ATTRIBUTES" => attributes, "DD_TAGS" => "team:a")).to eq(%w[shop 2 qa a])
      expect(main_attributes("OTEL_RESOURCE_ATTRIBUTES" => attributes.sub("environment.name", "environment"),
                             "DD_TAGS" => "team:a,service:b,version:c,env:d")).to eq(%w[shop 2 qa a])
    end

    it "has those of DD_TAGS where it names none, and those of their own variables before all" do
      expect(main_attributes("OTEL_RESOURCE_ATTRIBUTES" => "team=a", "DD_TAGS" => "service:b,version:c,env:d"))
        .to eq(%w[b c d a])
      expect(main_attributes("OTEL_RESOURCE_ATTRIBUTES" => attributes, "DD_TAGS" => "team:a", "DD_SERVICE" => "b",
                             "DD_VERSION" => "c", "DD_ENV" => "d")).to eq(%w[b c d a])
    end
  end

  it "has the headers that were asked for, and gzip unless told otherwise" do
    headers = [nil, "none"].map do |compression|
      server = Backend.new(PyroscopeOtlp)
      exporting("GC.start; done Collector.flush", { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => server.url,
                                                    "OTEL_EXPORTER_OTLP_HEADERS" => "Authorization=Bearer%20abc",
                                                    "OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION" => compression })
      expect(server.violations).to be_empty
      server.requests.map { |request| request.headers.values_at("authorization", "content-encoding") }.uniq
    end
    expect(headers).to eq([[["Bearer abc", "gzip"]], [["Bearer abc", nil]]])
  end

  { "a partial success" => [[200, {}, "\x0a\x0b\x08\x01\x12\x07too old"], "it rejected 1"],
    "a 500" => [500, "500 Internal"] }.each do |name, (answer, words)|
    it "does not repeat a request after #{name}" do
      server = Backend.new(nil, script: [answer, *[200] * 9])
      child = exporting("GC.start; Collector.flush; done stats(:otlp)",
                        { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => server.url })
      expect(result(child)).to include(dropped: 1, waiting: 0, retried: 0)
      expect(child.warnings).to contain_exactly(include(words))
    end
  end
end
