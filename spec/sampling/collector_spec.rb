# frozen_string_literal: true

RSpec.describe "the Collector" do
  let(:off) { { "DD_PROFILING_ENABLED" => "false" } }

  it "loads no extension and wraps nothing while profiling is off" do
    run = run_ruby(<<~RUBY)
      before = [Thread.ancestors, Kernel.ancestors, Process.singleton_class.ancestors, $LOADED_FEATURES.dup]
      require "datadog-profiling"
      p before[0, 3] == [Thread.ancestors, Kernel.ancestors, Process.singleton_class.ancestors]
      p ($LOADED_FEATURES - before[3]).size, DatadogProfiling.with_labels(a: 1) { :value }
    RUBY

    expect(run.stdout.split).to eq(["true", "8", ":value"])
    expect(run.profile_paths).to be_empty
  end

  it "can be stopped before its start has returned" do
    run = run_sampled(<<~RUBY, env: off)
      Thread.singleton_class.prepend(Module.new { def list = super.tap { Collector.stop } })
      report(answers: [Collector.start, Collector.running?])
    RUBY

    expect([run.json[:answers], run.warnings]).to eq([[true, false], []])
  end

  it "answers each call in any order" do
    run = run_sampled(<<~RUBY, env: off)
      calls = %i[running? stop flush start start running? flush stop stop running? start stop]
      report(answers: calls.map { |name| Collector.public_send(name) })
    RUBY

    expect(run.json[:answers]).to eq([false, false, false, true, false, true, true, true, false, false, true, true])
    expect(run.profile_paths.size).to eq(3)
  end

  it "takes keywords over the environment" do
    run = run_sampled("Collector.start(show_classes: false, service: 'named')\nburn(0.1)",
                      env: { **off, "DD_SERVICE" => "other" })

    expect(run.samples.under("burn")).not_to be_empty
    expect(run.profiles.first.metadata[:process]).to include(service: "named", pid: run.pid)
  end

  it "cuts a profile each period, one after the other, with the waits of each in it" do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_UPLOAD_PERIOD" => 1 })
      Thread.new { Queue.new.pop }.name = "idle"
      sleep 1.2
      burn(0.3) until Collector.stats[:profiles] > 1
    RUBY
    profiles = run.profiles

    expect(profiles.size).to be >= 3
    profiles.each_cons(2) do |earlier, later|
      expect(later.time_nanos).to be_within(1e6).of(earlier.time_nanos + earlier.duration_nanos)
      waited = earlier.samples.labelled("thread name" => "idle", "state" => "waiting").total("wall-time")
      expect(waited).to be_within(25).percent_of(earlier.duration_nanos)
    end
  end

  it "labels time samples with their thread, state and time" do
    run = run_sampled(<<~RUBY)
      started = Time.now.to_f
      Thread.new { burn(0.1) }.join
      Thread.new { burn(0.1) }.tap { |thread| thread.name = "named" }.join
      burn(0.1)
      report(started:, ended: Time.now.to_f, native: Thread.current.native_thread_id)
    RUBY
    working = run.samples.under("Object#burn").labelled("state" => "had cpu")

    expect(working.by_label("thread name").keys).to contain_exactly("main", "named", /script\.rb:2\z/)
    expect(working.by_label("thread id").keys)
      .to include(/\A#{run.json[:native]} \(\d+\)\z/).and have_attributes(size: 3)
    expect(working.map { |sample| sample.labels["end_timestamp_ns"] / 1e9 })
      .to all(be_between(*run.json.values_at(:started, :ended)))
  end

  it "profiles threads that were there before it" do
    run = run_sampled(<<~RUBY, env: off)
      go = Queue.new
      early = Thread.new { go.pop && burn(0.3) }.tap { |thread| thread.name = "early" }
      Thread.pass until early.stop?
      Collector.start
      waited = wall_of { sleep 0.3 }
      go << true
      early.join
      report(waited:)
    RUBY
    early = run.samples.labelled("thread name" => "early")

    expect(early.under("Object#burn").total).to be_within(15).percent_of(3e8)
    expect(early.labelled("state" => "waiting").total("wall-time")).to be_within(25).percent_of(run.json[:waited])
  end

  it "starts afresh in a forked child" do
    run = run_sampled(<<~RUBY)
      def in_parent = burn(0.1)
      def in_child = burn(0.1)
      in_parent
      Process.wait(fork { in_child })
    RUBY
    child, parent = run.profiles.partition { |profile| profile.metadata[:process][:pid] != run.pid }.map(&:first)

    expect([parent, child].map { |profile| profile.samples.flat_map(&:names).grep(/#in_/).uniq })
      .to eq([["Object#in_parent"], ["Object#in_child"]])
    expect(child.metadata[:process][:runtime_id]).not_to eq(parent.metadata[:process][:runtime_id])
  end

  it "audits itself" do
    audit = run_sampled("burn(4)").profiles.first.metadata[:audit]

    expect(audit).to include(mode: fast_mode, interval_ns: 10_000_000, achieved_hz: be_within(10).of(100), dropped: {},
                             overhead_ns: be_between(1, audit[:actual_cpu_ns]))
    expect(audit[:sampled_cpu_ns]).to be_within(5).percent_of(audit[:actual_cpu_ns])
  end

  it "backs off to its overhead target, and keeps the weights right" do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE" => 0.02 })
      def dive(depth, &) = depth.zero? ? yield : dive(depth - 1, &)
      def work = dive(350) { burn(3) }
      Lab.switch(:no_frame_reuse, true)
      work
      report(**Collector.stats)
    RUBY

    expect(run.json).to include(interval_ms: be > 15, cpu_samples: be < 250)
    longest = run.samples.map { |sample| sample.values["cpu-time"] }.max
    step = [longest, run.json[:interval_ms] * 1e6].max
    expect(run.samples.under("Object#work").total).to be_within(1e8 + (2 * step)).of(3e9)
  end

  describe "DatadogProfiling.profile" do
    it "profiles just the block, and delivers nothing" do
      run = run_sampled(<<~RUBY, env: off)
        def inside = burn(0.2)
        profile = DatadogProfiling.profile { inside }
        profile.write(File.join(__dir__, "block.pprof"))
        report(top: profile.top.map { |row| row[:name] }, path: File.join(__dir__, "block.pprof"), **Collector.stats)
      RUBY

      expect(run.json).to include(top: include("Object#inside"), running: false, threads: 0)
      expect(Pprof.read(run.json[:path]).samples.total).to be_within(15).percent_of(2e8)
      expect(run.profile_paths).to be_empty
    end

    it "takes nothing from a running Collector, and stops when the block raises" do
      run = run_sampled(<<~RUBY)
        def inside = burn(0.2)
        def outside = burn(0.2)
        outside
        names = DatadogProfiling.profile { inside }.top(limit: 100).map { |row| row[:name] }
        raised = (DatadogProfiling.profile { raise IOError } rescue $!.class)
        report(names:, raised:, **Collector.stats)
      RUBY

      expect(run.json).to include(names: include("Object#inside"), raised: "IOError", running: true)
      expect(run.json[:names]).not_to include("Object#outside")
      expect(%w[inside outside].map { |name| run.samples.under("Object##{name}").total })
        .to all(be_within(15).percent_of(2e8))
    end
  end
end
