# frozen_string_literal: true

require_relative "support/additions"
require_relative "support/release"

RSpec.describe "a profile that is written today" do
  include Additions

  # Each value becomes the name of its kind, and each list its first item.
  def shape(data)
    case data
    when Hash then data.transform_values { |value| shape(value) }
    when Array then data.first(1).map { |item| shape(item) }
    else data.is_a?(Numeric) ? "Numeric" : data.class.name
    end
  end

  def label_kinds(profile) = profile.samples.flat_map { |sample| shape(sample.labels).to_a }.to_h

  def write_profile
    env = { "DD_PROFILING_ALLOCATION_ENABLED" => "true", "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true",
            "DD_PROFILING_UPLOAD_PERIOD" => "1h" }
    tracer = File.join(RubyProcess::ROOT, "spec/integrations/fixtures/fake_opentelemetry")
    run_profiled(<<~RUBY, env:, flags: ["-r#{tracer}"]).profiles.first
      require "socket"
      def burn = (finish = Process.clock_gettime(3) + 0.25; 200_000.times {} while Process.clock_gettime(3) < finish)
      lock = Mutex.new.lock
      ends = [IO.pipe, TCPServer.new("127.0.0.1", 0)]
      waits = [-> { sleep }, -> { Queue.new.pop }, -> { lock.lock }, -> { ends[0][0].read }, -> { ends[1].accept }]
      waits.each { |wait| Thread.new { wait.call } }
      app = DatadogProfiling::Middleware.new(lambda do |_env|
        DatadogProfiling.with_labels(tenant: "north") { OpenTelemetry::Trace.in_span(7) { burn } }
        ($kept ||= []) << Array.new(20_000) { Object.new }
        GC.start
        [200, {}, []]
      end)
      Array.new(2) { Thread.new { app.call({ "REQUEST_METHOD" => "GET", "PATH_INFO" => "/" }) } }.each(&:join)
      DatadogProfiling::Collector.flush
    RUBY
  end

  before { skip "this Ruby cannot hook allocations safely" unless SamplingHelpers.allocation_hook? }

  it "has the sample types, labels, states and metadata that the releases wrote" do
    today = write_profile
    gvl = SamplingHelpers.gvl_events?
    Release.all.map { |release| Pprof.read(release.path("profiles/block.pprof")) }.each do |stored|
      expect(today.sample_types).to include(stored.sample_types)
      expect(today.default_sample_type).to eq(stored.default_sample_type)
      expect(label_kinds(today)).to include(label_kinds(stored).except(*("gvl holder" unless gvl)))

      metadata = shape(stored.metadata)
      metadata[:audit].merge!(notes: Array, **(gvl ? {} : { gvl_wait_ns: Object }))
      expect(breaks(metadata, shape(today.metadata))).to eq([])
    end
    expect(label_kinds(today)).to include("span id" => "Numeric", "local root span id" => "Numeric",
                                          "trace id" => "String")
    expect(today.samples.by_label("state", "wall-time").keys)
      .to include("had cpu", "sleeping", "waiting", "blocked", "network", "io", *("waiting for gvl" if gvl))
    expect(today.samples.at_leaf("Garbage Collection").labelled("event" => "gc", "gc type" => "major")).not_to be_empty
  end
end
