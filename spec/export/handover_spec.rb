# frozen_string_literal: true

RSpec.describe "The profile of a short forked job", :once do
  include LifecycleHelpers

  let(:agent) { Backend.new(DatadogUpload) }

  def jobs(source, **env)
    run_program(<<~RUBY, env: { "DD_TRACE_AGENT_URL" => agent.url, **env })
      def work = spin(0.1)
      def job = DatadogProfiling.const_get(:Integrations)::Work.job("Resize", nil) { work }
      #{source}
    RUBY
  end

  def uploaded = Pprof::Samples.new(agent.uploads.flat_map { _1.profile.samples.to_a })

  def uploaders = agent.uploads.map { Integer(_1.tags["process_id"]) }

  def expect_all_once(run)
    expect(uploaded.under("Object#work").total).to be_positive.and eq(run.samples.under("Object#work").total)
    expect([run.warnings, agent.violations]).to all(be_empty)
  end

  it "goes out with its parent's period, and to the folder in a file of its own" do
    run = jobs(<<~RUBY)
      Collector.start
      12.times { |number| Process.wait(fork { job; number.even? ? exit! : exit }) }
      Collector.flush
      puts Collector.stats[:handed_over]
    RUBY

    expect(uploaders).to eq [run.pid] * 2
    expect_all_once(run)
    expect(seconds_in(:work, uploaded)).to be_within(0.2).of(1.2)
    expect(uploaded.under("Object#work").by_label("trace endpoint").keys).to eq ["Resize"]
    expect(agent.uploads.first.event["endpoint_counts"]).to eq("Resize" => 12)
    expect([run.stdout, run.profiles.size]).to eq ["12\n", 14]
  end

  it "goes to Pyroscope and by OTLP too" do
    pyroscope, otlp = [PyroscopePush, OtlpExport].map { Backend.new(_1) }
    run = jobs("Collector.start; 2.times { Process.wait(fork { job; exit! }) }",
               "DD_PROFILING_PYROSCOPE_URL" => pyroscope.url, "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => otlp.url)

    cpu = pyroscope.uploads.flat_map(&:series).find { _1.labels["__name__"] == "process_cpu" }.profile.samples
    expect(cpu.under("Object#work").total("cpu")).to eq(run.samples.under("Object#work").total)
    expect([otlp.uploads.count { _1.samples.key?("samples") }, otlp.violations, pyroscope.violations]).to eq [1, [], []]
  end

  it "is counted once while periods end, among many at a time, in a grandchild, and with all descriptors closed" do
    run = jobs(<<~RUBY)
      Collector.start(upload_period: 1)
      6.times do
        2.times { fork { Process.wait(fork { (3..99).each { IO.for_fd(_1).close rescue nil }; job; exit! }); exit! } }
        Process.waitall
        sleep 0.1
      end
    RUBY

    expect_all_once(run)
    times = agent.uploads.map do |upload|
      first, last = upload.event.values_at("start", "end").map { Time.iso8601(_1).to_r * 1e9 }
      upload.profile.samples.filter_map { _1.labels["end_timestamp_ns"] }.all?((first - 1e6)..(last + 1e6))
    end
    expect(times).to all(be true)
  end

  it "adds its allocations to the parent's, and not what was alive when it ended" do
    jobs(<<~RUBY, "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true", "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true")
      def keep = $kept = Array.new(5_000) { Object.new }
      Collector.start
      Process.wait(fork { keep; 2.times { GC.start }; work; exit! })
    RUBY

    kept = uploaded.under("Object#keep")
    expect([kept.total("alloc-samples"), kept.total("heap-live-samples")]).to match [be_within(20).of(5_000), 0]
  end

  {
    "its parent has stopped" => "r, w = IO.pipe; pid = fork { work; r.getc; exit! }; Collector.stop; w << 1",
    "it has settings of its own" => "pid = fork { Collector.stop; Collector.start(service: 'other'); work; exit! }",
    "it runs for over a second" => "pid = fork { work; sleep 1; exit! }"
  }.each do |reason, source|
    it "is uploaded by the job itself if #{reason}" do
      run = jobs("Collector.start; #{source}; Process.wait(pid); print pid")

      expect(agent.uploads.select { _1.profile.samples.under("Object#work").any? }.map { _1.tags["process_id"] })
        .to eq [run.stdout]
    end
  end

  it "is uploaded by the job itself if its parent was killed" do
    start_program(<<~RUBY, env: { "DD_TRACE_AGENT_URL" => agent.url })
      def work = spin(0.1)
      Collector.start
      parent = Process.pid
      fork { Process.kill("KILL", parent); work; sleep 0.01 while Process.ppid == parent; exit! }
      sleep
    RUBY

    eventually("the upload") { uploaded.under("Object#work").any? }
    expect(agent.uploads.size).to eq 1
  end
end
