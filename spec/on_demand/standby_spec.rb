# frozen_string_literal: true

require_relative "support/running"

RSpec.describe "Standby" do
  include CommandLine
  include Running

  # Each job lasts several of the kernel's ticks. On a crowded core, a whole row of shorter ones can go unseen.
  it "has no timer and wakes no thread, before a capture and after it, and charges the capture with no earlier time" do
    app = run_until_ready(<<~RUBY)
      def earlier = spin(15_000_000)
      def nap = sleep
      Thread.new { job("Napping") { nap } }
      earlier
      #{busy(rounds: 2_000_000)}
    RUBY
    eventually("the thread's name") { at_rest?(app.pid) }
    expect { sleep 1.1 }.not_to(change { our_threads(app.pid) })

    cli("capture", app.pid.to_s, "--for", "0.7", "--output", "out")
    profile, = captured
    audit = profile.metadata[:audit]
    expect(profile.samples.under("Object#nap").labelled("trace endpoint" => "Napping").total("wall-time"))
      .to be_within(10).percent_of(profile.duration_nanos)
    expect(profile.samples.total("wall-time")).to be_between(1.6 * profile.duration_nanos, 2.2 * profile.duration_nanos)
    expect(profile.samples.total).to be_within(6e7).of(audit[:actual_cpu_ns] - audit[:overhead_ns])
    expect(profile.samples.under("Object#crunch").by_label("trace endpoint").keys).to eq(["Crunch"])

    eventually("the profiler to rest") { at_rest?(app.pid) }
    expect { sleep 1.1 }.not_to(change { our_threads(app.pid) })
    expect([app.profile_paths, app.warnings]).to eq([[], []])
  end

  it "takes no sample, keeps no killed thread, and leaves `profile` and the Collector to work" do
    run = run_ruby(<<~RUBY, env: Running::STANDBY, flags: ["-r#{scratch_file("prelude.rb", Running::PRELUDE)}"])
      def stats = DatadogProfiling::Collector.stats
      30.times { Thread.new { sleep }.tap { |thread| Thread.pass until thread.stop? }.kill.join }
      Thread.new { spin(3_000_000) || GC.start || sleep(0.03) }.join
      resting = stats.slice(:samples, :threads, :running)
      block = DatadogProfiling.profile { spin(8_000_000) }.top(sort: :total, limit: nil).map { _1[:name] }
      DatadogProfiling::Collector.start && (spin(8_000_000) || DatadogProfiling::Collector.stop)
      before = stats[:samples]
      spin(3_000_000) || sleep(0.03)
      puts JSON.generate(resting:, block:, later: stats[:samples] - before)
    RUBY

    expect(run.json)
      .to match(resting: { samples: 0, threads: 1, running: false }, block: include("Object#spin"), later: 0)
    expect(run.samples.under("Object#spin").total).to be_positive
  end

  it "is refused without the channel", :once do
    app = run_until_ready("ready || sleep", { **Running::STANDBY, "DD_PROFILING_CONTROL_ENABLED" => "false" })

    expect(app.warnings).to contain_exactly(/standby is off, because DD_PROFILING_CONTROL_ENABLED/)
    expect(our_threads(app.pid)).to be_empty
  end
end
