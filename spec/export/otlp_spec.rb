# frozen_string_literal: true

RSpec.describe "Export over OTLP", :once do
  include ExportHelpers

  let(:server) { Backend.new(OtlpExport) }

  it "has each sample type with its total, the resource, attributes and span links" do
    env = { "OTEL_PROFILES_EXPORTER" => "otlp", "OTEL_EXPORTER_OTLP_ENDPOINT" => server.url,
            "OTEL_EXPORTER_OTLP_HEADERS" => "Authorization=Bearer%20abc", "OTEL_SERVICE_NAME" => "shop",
            "OTEL_RESOURCE_ATTRIBUTES" => "k8s.pod.name=web-1", "DD_ENV" => "qa", **ExportHelpers::ALL_TYPES }
    child = exporting(ExportHelpers::EVERYTHING, env)
    expect([result(child), server.violations]).to eq([true, []])

    export = server.uploads.first
    expect(export.headers).to include("authorization" => "Bearer abc", "content-encoding" => "gzip")
    expect(export.resource).to include("service.name" => "shop", "deployment.environment.name" => "qa",
                                       "k8s.pod.name" => "web-1", "process.pid" => child.pid)
    sources = { "cpu" => "cpu-time", "wall" => "wall-time", "alloc_objects" => "alloc-samples",
                "alloc_space" => "alloc-size", "peak_rss_growth" => "peak-rss-growth",
                "inuse_objects" => "heap-live-samples", "inuse_space" => "heap-live-size" }
    # A short program need not raise the peak, and a type without samples is not sent.
    expect({ "peak_rss_growth" => 0, **export.samples.to_h { |type, samples| [type, samples.total(type)] } })
      .to eq(sources.transform_values { |type| child.samples.total(type) })
    burning = export.samples["cpu"].under("Object#burn")
    local = child.samples.under("Object#burn").select { |sample| sample.values["cpu-time"].positive? }
    expect(burning.map(&:stack).uniq).to match_array(local.map(&:stack).uniq)
    expect(burning.map(&:labels)).to all(include("endpoint" => "Cart#show", "thread.name" => "main",
                                                 "link" => %w[0af7651916cd43dd8448eb211c80319c fffffffffffffffe]))
  end

  it "can go uncompressed" do
    exporting("burn 0.05; done Collector.flush", { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => server.url,
                                                   "OTEL_EXPORTER_OTLP_PROFILES_COMPRESSION" => "none" })
    expect(server.uploads.map(&:headers)).to contain_exactly(hash_excluding("content-encoding"))
  end

  it "does not repeat a request after a partial success or a 500" do
    partial = [200, {}, "\x0a\x0b\x08\x01\x12\x07too old"]
    server = Backend.new(OtlpExport, script: [partial, 500])
    child = exporting("2.times { burn 0.05; Collector.flush }; done stats(:otlp)",
                      { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => server.url })
    expect(result(child)).to include(dropped: 2, waiting: 0, retried: 0)
    expect(child.warnings).to contain_exactly(include("it rejected 1", "too old"))
  end
end
