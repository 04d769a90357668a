# frozen_string_literal: true

require_relative "agent"

RSpec.describe "The spans of real tracers" do
  include IntegrationHelpers
  include Libraries

  let(:agent) { TracingAgent.new }

  def run_with(libraries, source, env = {})
    run_ruby(source, flags: fixture_flags + flags_for(*libraries),
                     env: { "DD_PROFILING_ENABLED" => "true", **agent.env, **env })
  end

  def spans_at(run, place) = ["span id", "local root span id"].flat_map { labels_at(run, place, _1) }

  describe "of the datadog gem" do
    it "name work whose root gets its type after it has started" do
      run = run_with(["datadog"], <<~RUBY)
        require "datadog-profiling"
        require "datadog"
        Datadog::Tracing.trace("custom.job") do |span|
          2.times { span.type = "worker" }
          Datadog::Tracing.trace("inner") { |inner| inner.type = "web"; Burn.in_inner }
          span.resource = "Cleanup"
        end
        Datadog::Tracing.trace("query") { |span| span.type = "sql"; Burn.in_query }
      RUBY

      expect(spans_at(run, "in_inner")).to eq [agent.span_id("inner"), agent.span_id("Cleanup")]
      expect(%w[in_inner in_query].map { labels_at(run, _1) }).to eq [["Cleanup"], [nil]]
      expect(request_counts(run)).to eq("Cleanup" => 1)
    end

    it "are on Delayed Job's jobs, which count once, and enqueueing and polling not at all" do
      run = run_with(["datadog"], <<~RUBY)
        require "datadog-profiling"
        require "delayed_jobs"
        require "datadog"
        Datadog.configure { |c| c.tracing.instrument :delayed_job }
        Report.delay.build(7)
        InvoiceJob.perform_later(nil)
        Delayed::Worker.new.work_off
      RUBY

      job = agent.spans.find { _1.values_at("name", "resource") == %w[delayed_job Report.build] }
      expect(spans_at(run, "in_build")).to eq [job["span_id"]].pack("Q").unpack("q") * 2
      expect(labels_at(run, "in_build")).to eq ["Report.build"]
      expect(request_counts(run)).to eq("Report.build" => 1, "InvoiceJob" => 1)
    end
  end

  describe "of OpenTelemetry's SDK" do
    let(:work) { <<~RUBY }
      tracer = OpenTelemetry.tracer_provider.tracer("specs")
      ids = {}
      tracer.in_span("GET /cart", kind: :server) do |root|
        tracer.in_span("price", kind: :consumer) do |child|
          Burn.in_child
          context = OpenTelemetry::Context.current
          Thread.new { OpenTelemetry::Context.with_current(context) { Burn.in_thread } }.join
          ids[:child] = child.context.span_id.unpack1("q>")
          ids[:child_link] = child.attributes["pyroscope.profile.id"]
        end
        Burn.in_root
        ids[:root] = root.context.span_id.unpack1("q>")
        ids[:link] = root.attributes["pyroscope.profile.id"]
      end
      Burn.afterwards
      DatadogProfiling::Collector.flush
      require "json"
      puts ids.to_json
    RUBY

    def expect_spans(run)
      child, root = run.json.values_at(:child, :root)
      expect(%w[in_child in_thread in_root afterwards].map { spans_at(run, _1) })
        .to eq [[child, root], [child, root], [root, root], [nil, nil]]
      expect([labels_at(run, "in_child"), request_counts(run)]).to eq [["GET /cart"], { "GET /cart" => 1 }]
      expect(run.warnings.grep(/failed/)).to be_empty
    end

    def run_sdk(env = {})
      run_with(["opentelemetry-sdk"], <<~RUBY + work, { "OTEL_TRACES_EXPORTER" => "none", **env })
        require "datadog-profiling"
        require "opentelemetry/sdk"
        OpenTelemetry::SDK.configure
      RUBY
    end

    it "are on samples, in other threads too, and are left as they are" do
      run = run_sdk
      expect_spans(run)
      expect(run.json[:link]).to be_nil
    end

    it "lead Grafana from the local root to all of its samples in Pyroscope" do
      pyroscope = Backend.new(PyroscopePush)
      run = run_sdk("DD_PROFILING_PYROSCOPE_URL" => pyroscope.url)

      cpu = pyroscope.uploads.flat_map(&:series).find { _1.labels["__name__"] == "process_cpu" }.profile.samples
      expect(run.json.values_at(:link, :child_link)).to eq [[run.json[:root]].pack("q>").unpack1("H*"), nil]
      expect(%w[in_child in_thread in_root].flat_map { cpu.under("Burn.#{_1}").by_label("span_id", "cpu").keys })
        .to eq [run.json[:link]] * 3
    end

    [0, 1, 2].each do |place|
      order = %w[opentelemetry/sdk datadog/opentelemetry].insert(place, "datadog-profiling")

      it "are on samples under the datadog gem's bridge, in the order #{order.join(", ")}" do
        requires = order.map { |name| %(require "#{name}"\n).sub(%r{.*datadog/}) { %(require "datadog"\n#{_1}) } }
        run = run_with(%w[datadog opentelemetry-sdk], "#{requires.join}OpenTelemetry::SDK.configure\n#{work}")

        expect_spans(run)
        expect(run.json.values_at(:root, :child)).to eq ["GET /cart", "price"].map { agent.span_id(_1) }
      end
    end
  end
end
