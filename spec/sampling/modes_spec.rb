# frozen_string_literal: true

RSpec.describe "the choice of mode" do
  let(:program) { "def work = burn(0.3)\nCollector.start\nwork\nreport(**Collector.stats)" }

  it "is the fast path on a Ruby that it knows, without a word" do
    run = run_sampled(program)

    expect(run.json).to include(mode: fast_mode, frames_reused: be_positive, dropped: {}, failures: [])
    expect(run.warnings).to be_empty
  end

  it "walks at safe points when asked to" do
    run = run_sampled(program, env: { "DD_PROFILING_SIGHANDLER_SAMPLING_ENABLED" => "false" })

    expect(run.profiles.first.metadata[:audit]).to include(mode: "safe-point")
    expect(run.samples.under("Object#work").total).to be_within(20).percent_of(3e8)
  end

  it "installs no handler and no timer when signals are off", if: File.exist?("/proc/self/timers") do
    probe = 'report(timers: File.read("/proc/self/timers").scan(/^signal: 23.*\n.*tid\.#{$$}$/).size,
                    all: File.read("/proc/self/timers").scan(/^signal: 23/).size,
                    caught: File.read("/proc/self/status")[/^SigCgt:\s*(\h+)/, 1].hex[22], **Collector.stats)'

    expect(run_sampled(probe).json).to include(timers: 1, caught: 1)
    expect(run_sampled(probe, env: { "DD_PROFILING_NO_SIGNALS_WORKAROUND_ENABLED" => "true" }).json)
      .to include(all: 0, caught: 0, mode: "fallback")
  end

  SamplingHelpers::MODES.except("by default").each do |mode, env|
    it "lets the ticker sleep while the program does, and samples what follows, #{mode}",
       if: SamplingHelpers.gvl_events? && File.exist?("/proc/self/task") do
      run = run_sampled(<<~RUBY, env:)
        def ticker = Dir["/proc/self/task/*"].find { |task| File.read("\#{task}/comm").start_with?("ddprof-ticker") }
        def wakeups = File.read("\#{ticker}/status")[/^voluntary_ctxt_switches:\\s*(\\d+)/, 1].to_i
        def on_waking = burn(0.15)
        def in_new_thread = burn(0.15)
        burn(0.05)
        idle = wakeups.then { |before| sleep(1) && (wakeups - before) }
        on_waking
        sleep(0.2)
        Thread.new { in_new_thread }.join
        report(idle:)
      RUBY

      expect(run.json).to match(idle: be < 25)
      expect(%w[on_waking in_new_thread].map { run.samples.under("Object##{_1}").total })
        .to all(be_within(30).percent_of(1.5e8))
    end
  end

  { "thread's context" => 0, "GVL's owner" => 1, "frame size" => 2 }.each do |field, index|
    it "falls back, and says so, if the table has the #{field} wrong" do
      runs = [-8, 8, 1 << 40].map do |bytes|
        start_ruby("Lab.shift_layout(#{index}, #{bytes})\n#{program}",
                   flags: ["-r#{SamplingHelpers::FIXTURES}/prelude"])
      end

      runs.each(&:wait).each do |run|
        expect(run.json).to include(mode: "fallback", frames_walked: 0)
        expect(run.warnings).to contain_exactly(/fallback mode.*the self-check could not read/)
        expect(run.samples.under("Object#work").total).to be_within(30).percent_of(3e8)
      end
    end
  end

  it "says why a hook that crashes this Ruby is off", unless: SamplingHelpers.allocation_hook? do
    run = run_sampled("burn(0.05)", env: { "DD_PROFILING_ALLOCATION_ENABLED" => "true" })

    expect(run.warnings)
      .to contain_exactly(/allocation profiling is off, because its hook crashes Ruby #{RUBY_VERSION}/)
    expect(run.profiles.first.sample_types.keys.grep_v(/\Aoperation-/)).to eq(%w[cpu-time cpu-samples wall-time])
  end
end
