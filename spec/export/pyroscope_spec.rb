# frozen_string_literal: true

RSpec.describe "Pyroscope", :once do
  include ExportHelpers

  let(:store) { PyroscopeStore.new }
  let(:server) { Backend.new(store) }
  let(:cpu) { "process_cpu:cpu:nanoseconds:cpu:nanoseconds" }
  let(:wall) { "wall:wall:nanoseconds:wall:nanoseconds" }

  def times = { cpu => "cpu-time", wall => "wall-time" }

  # Over OTLP, CPU time is a count of periods, and a period is a whole number of nanoseconds.
  def totals_of(child, types)
    totals = types.transform_values { |type| child.samples.total(type) }.select { |_, total| total.positive? }
    totals.to_h { |id, total| [id, id == cpu ? be_within(total / 1e6).of(total) : total] }
  end

  shared_examples "a way to Pyroscope" do |variable, destination, memory_period, exceptions|
    let(:env) { { variable => server.url, "DD_SERVICE" => "shop" } }

    it "files each profile type with its total and its labels" do
      env.update(ExportHelpers::ALL_TYPES, "DD_TAGS" => "cloud-region:eu", "DD_PROFILING_EXCEPTION_ENABLED" => "true",
                                           "DD_PROFILING_NATIVE_MEMORY_ENABLED" => "true")
      child = exporting(<<~RUBY + ExportHelpers::EVERYTHING, env)
        require "zlib"
        $streams = Array.new(200) { Zlib::Deflate.new }
        DatadogProfiling.operation("cached query", "SELECT 1") { 2000.times { Integer("x") rescue nil } }
      RUBY
      expect([result(child), server.violations]).to eq([true, []])

      memory = { "alloc_objects:count" => "alloc-samples", "alloc_space:bytes" => "alloc-size",
                 "inuse_objects:count" => "heap-live-samples", "inuse_space:bytes" => "heap-live-size",
                 "peak_rss_growth:bytes" => "peak-rss-growth", "native_alloc_space:bytes" => "native-alloc-size",
                 "native_inuse_space:bytes" => "native-live-size" }.transform_keys do |type|
        name = type.start_with?("native") ? "native_memory" : "memory"
        "#{name}:#{type}:#{memory_period || name}:bytes"
      end
      types = { **times, **memory, "exception:#{exceptions}:count:exception:count" => "exception-samples" }
      expect(store.totals).to match(totals_of(child, types)).and have_attributes(size: be >= 9)
      expect(store.samples(cpu).under("Object#burn").map(&:labels))
        .to all(include("service_name" => "shop", "cloud_region" => "eu", "endpoint" => "Cart#show"))
    end

    it "files the samples of a trace under its local root span, where Grafana looks for them" do
      child = exporting(<<~RUBY, env)
        [[0xf000000000000001] * 2, [7, 0xf000000000000001], [8, 0xab]].each do |span, root|
          DatadogProfiling.const_get(:Context).span(span, root, root + 1)
          burn 0.1
        end
        done Collector.flush
      RUBY
      truth = child.samples.by_label("local root span id", "wall-time").except(nil)
      expect(store.samples(wall).by_label("span_id", wall).except(nil))
        .to eq("f000000000000001" => truth[0xf000000000000001 - (2**64)], "00000000000000ab" => truth[0xab])
      expect(store.samples(cpu).by_label("span_id", cpu)).to include("f000000000000001", "00000000000000ab")
    end

    it "is accepted with too many samples, labels and frames, and keeps the totals" do
      env.update("DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true", "DD_PROFILING_MAX_FRAMES" => 3000,
                 "DD_TAGS" => Array.new(40) { "tag#{_1}:#{"x" * 3000}" }.join(","))
      child = exporting(<<~RUBY, env)
        def dive(depth, &) = depth.zero? ? yield : dive(depth - 1, &)
        dive(1500) { DatadogProfiling.with_labels(Array.new(30) { ["a key \#{_1}", "a"] }.to_h) { burn 0.05 } }
        eval "Object.new\\n" * 17_000
        done Collector.flush
      RUBY
      objects = "memory:alloc_objects:count:#{memory_period || "memory"}:bytes"
      expect([result(child), server.violations]).to eq([true, []])
      expect(child.samples.map(&:stack).uniq.size).to be > 17_000
      expect(store.totals).to include(totals_of(child, { **times, objects => "alloc-samples" }))
    end

    context "when the rate limit is met after a part has been taken" do
      let(:store) do
        refusals = %w[wall]
        PyroscopeStore.new(over_rate: ->(name) { refusals.delete(name) })
      end

      it "sends the rest again, and nothing twice" do
        child = exporting(<<~RUBY, env)
          burn
          flushed = Collector.flush
          wait_until { stats(:#{destination})[:waiting] == 0 }
          done [flushed, stats(:#{destination})]
        RUBY
        expect(result(child)).to match([false, include(delivered: 1, retried: 1, dropped: 0)])
        expect(store.totals).to include(totals_of(child, times))
      end
    end

    context "when the limit on series is met inside a type" do
      let(:store) { PyroscopeStore.new(max_series: 2) }

      it "does not send that type again, tries the others, and counts the profile as dropped" do
        child = exporting(<<~RUBY, env)
          %w[a b c].each { |name| DatadogProfiling.with_labels(name:) { burn 0.1 } }
          done [Collector.flush, stats(:#{destination})]
        RUBY
        expect(result(child)).to match([false, include(dropped: 1, waiting: 0, retried: 0)])
        expect(store.totals).to match(cpu => be_between(1, child.samples.total - 1))
        expect(server.requests.size).to be >= 2
        expect(child.warnings).to contain_exactly(include("429", "series limit"))
      end
    end

    it "gets the other types when it rejects one" do
      server = Backend.new(store, script: [[400, {}, "not this one"]])
      child = exporting("burn; Collector.flush; done stats(:#{destination})", { variable => server.url })
      expect(store.totals).to include(totals_of(child, times.slice(wall)))
      expect(result(child))
        .to include(dropped: 1, delivered: 0, delivered_bytes: server.requests.drop(1).sum { _1.body.size })
      expect(child.warnings).to contain_exactly(end_with("(not this one). Part of the profile is dropped."))
    end

    it "is found ready by doctor, and stores nothing of that" do
      run = run_command(RbConfig.ruby, File.join(RubyProcess::ROOT, "exe/datadog-profiling"), "doctor", env:)
      expect(run.stdout).to match(/^  ok .*#{server.url}/)
      expect([server.requests.size, store.totals]).to eq([1, {}])
    end
  end

  describe "by its push API" do
    it_behaves_like "a way to Pyroscope", "DD_PROFILING_PYROSCOPE_URL", :pyroscope, "space", "exception"

    it "gets the credentials, the tenant, gzip in place of zstd, and few labels on samples" do
      exporting(ExportHelpers::EVERYTHING,
                { "DD_PROFILING_PYROSCOPE_URL" => "#{server.url}/", "DD_PROFILING_COMPRESSION" => "zstd",
                  "DD_PROFILING_PYROSCOPE_USER" => "12", "DD_PROFILING_PYROSCOPE_PASSWORD" => "pä:ss",
                  "DD_PROFILING_PYROSCOPE_TENANT" => "team-a" })
      expect(server.uploads.map(&:headers))
        .to all(include("authorization" => "Basic #{["12:pä:ss"].pack("m0")}", "x-scope-orgid" => "team-a"))
      expect(server.uploads.first.series.first.profile.samples.under("Object#burn").map(&:labels).uniq)
        .to eq([{ "endpoint" => "Cart#show", "span_id" => "0000000000000005", "tenant_id" => "acme" }])
    end

    it "is read by go tool pprof, and takes credentials from the URL" do
      child = exporting("burn; done Collector.flush",
                        { "DD_PROFILING_PYROSCOPE_URL" => server.url("me:a%40b@127.0.0.1") })
      push = server.uploads.first
      expect(push.headers).to include("authorization" => "Basic #{["me:a@b"].pack("m0")}")
      expect(go_total(push.series.first.bytes, "cpu")).to eq(child.samples.total).and be_positive
    end
  end

  describe "by OTLP" do
    it_behaves_like "a way to Pyroscope", "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT", :otlp, nil, "exceptions"
  end
end
