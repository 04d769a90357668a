# frozen_string_literal: true

RSpec.describe "Push to Pyroscope", :once do
  include ExportHelpers

  let(:server) { Backend.new(PyroscopePush) }
  let(:env) { { "DD_PROFILING_PYROSCOPE_URL" => "#{server.url}/", "DD_SERVICE" => "shop" } }
  let(:cpu) { "process_cpu:cpu:nanoseconds:cpu:nanoseconds" }

  it "has each profile type with its total, its labels and the credentials" do
    env.update(ExportHelpers::ALL_TYPES,
               "DD_TAGS" => "cloud.region:eu", "DD_PROFILING_COMPRESSION" => "zstd",
               "DD_PROFILING_PYROSCOPE_USER" => "12", "DD_PROFILING_PYROSCOPE_PASSWORD" => "pä:ss",
               "DD_PROFILING_PYROSCOPE_TENANT" => "team-a")
    child = exporting(ExportHelpers::EVERYTHING, env)
    expect([result(child), server.violations]).to eq([true, []])

    push = server.uploads.first
    expect(push.headers).to include("authorization" => "Basic #{["12:pä:ss"].pack("m0")}", "x-scope-orgid" => "team-a")
    sources = { cpu => "cpu-time", "wall:wall:nanoseconds:wall:nanoseconds" => "wall-time",
                "memory:alloc_objects:count:space:bytes" => "alloc-samples",
                "memory:alloc_space:bytes:space:bytes" => "alloc-size",
                "memory:inuse_objects:count:space:bytes" => "heap-live-samples",
                "memory:inuse_space:bytes:space:bytes" => "heap-live-size" }
    totals = push.types.to_h { |id, series| [id, series.profile.samples.total(id.split(":")[1])] }
    # A short program need not raise the peak, and a type without samples is not sent.
    expect(totals.delete("memory:peak_rss_growth:bytes:space:bytes") || 0).to eq(child.samples.total("peak-rss-growth"))
    expect(totals).to eq(sources.transform_values { |type| child.samples.total(type) })
    expect(push.series.map(&:labels)).to all(include("service_name" => "shop", "cloud_region" => "eu"))
    expect(push.types[cpu].profile.samples.under("Object#burn").map(&:labels).uniq)
      .to eq([{ "endpoint" => "Cart#show", "span_id" => "fffffffffffffffe", "tenant_id" => "acme" }])
  end

  it "is read by go tool pprof, and takes credentials from the URL" do
    child = exporting("burn; done Collector.flush",
                      { "DD_PROFILING_PYROSCOPE_URL" => server.url("me:a%40b@127.0.0.1") })
    push = server.uploads.first
    expect(push.headers).to include("authorization" => "Basic #{["me:a@b"].pack("m0")}")
    expect(go_total(push.types[cpu].bytes, "cpu")).to eq(child.samples.total).and be_positive
  end
end
