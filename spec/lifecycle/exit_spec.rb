# frozen_string_literal: true

RSpec.describe "The last profile" do
  include LifecycleHelpers

  let(:work) { "def work = spin(0.15)\n" }

  # A period that takes a while to encode.
  let(:large) { <<~'RUBY' }
    NAMES = Array.new(500) { |i| eval("def m#{i}(n, r) = n.zero? ? Object.new : send(NAMES[r % 500], n - 1, r * 31 % 1_000_003)") }
    def fill = 2_000.times { m0(150, _1) }
  RUBY

  def expect_work(child, times = 1)
    expect(seconds_in(:work, child.samples)).to be_within(0.06 * times).of(0.15 * times)
    expect(child.warnings).to be_empty
  end

  describe "at an orderly exit" do
    it "has an exit hook that was registered before the profiler's" do
      expect_work run_program("#{work}at_exit { work }; Collector.start")
    end

    it "has a hook that such a hook registers, and one that first starts the profiler" do
      expect_work run_program("#{work}at_exit { Collector.start; work; at_exit { work } }"), 2
    end

    it "has the tests of a Minitest suite", :once do
      expect_work run_program(<<~RUBY)
        require "minitest/autorun"
        Collector.start
        #{work}
        Class.new(Minitest::Test) { def test_work = work }
      RUBY
    end

    it "has the work of a child that such a hook forks" do
      expect_work run_program("#{work}at_exit { Process.wait(fork { work }) }; Collector.start")
    end

    it "is delivered early if a thread will not die" do
      child = start_program(<<~RUBY)
        #{work}
        Collector.start
        stubborn = Thread.new { begin; sleep; ensure; loop { sleep 1 }; end }
        Thread.pass until stubborn.stop?
        work
      RUBY
      eventually("a profile") { child.profile_paths.any? }
      expect_work child
    end

    it "is awaited when another thread's stop is still delivering it" do
      child = run_program(<<~RUBY, env: { "DD_PROFILING_COMPRESSION" => "gzip-9" })
        #{large}
        Collector.start(allocation_exact: #{Stress::ALLOCATIONS}, shutdown_timeout: 30)
        fill
        Thread.new { Collector.stop }
        Thread.pass while Collector.running?
      RUBY
      expect([child.profiles.size, child.warnings]).to eq([1, []])
    end

    it "is said to be lost when encoding outlasts the timeout", if: Stress::ALLOCATIONS do
      child = run_program("#{large}Collector.start(allocation_exact: true, shutdown_timeout: 0.001); fill")
      expect(child.warnings).to contain_exactly(/not encoded within DD_PROFILING_SHUTDOWN_TIMEOUT. The profile may be/)
    end
  end

  describe "at an abrupt end" do
    { "exit! 3" => 3, "Kernel.exit!" => 1, "Process.exit!(true)" => 0, "exec 'exit 3'" => 3,
      "Kernel.exec({ 'CODE' => '4' }, 'exit $CODE', chdir: '/')" => 4, "Process.exec('true')" => 0,
      "Thread.new { exit! 5 }.join" => 5, "trap(:USR1) { exit! 6 }; Process.kill(:USR1, $$); sleep" => 6,
      "at_exit { exit! 7 }" => 7 }.each do |ending, status|
      it "is delivered before `#{ending}`" do
        child = run_program("#{work}Collector.start; work; #{ending}", check: false)
        expect(child.status.exitstatus).to eq(status), child.inspect
        expect_work child
      end
    end

    it "runs no exit hook, and lets no other thread run on" do
      child = run_program(<<~RUBY)
        Collector.start
        at_exit { warn "hook" }
        leaving = false
        Thread.new { loop { leaving ? $stderr.syswrite("thread") : Thread.pass } }
        Thread.pass
        exit!(leaving = true)
      RUBY
      expect([child.stderr, child.profiles.size]).to eq(["", 1])
    end

    it "leaves the profiler running, with nothing lost, if the call fails" do
      child = run_program(<<~RUBY)
        #{work}
        Collector.start
        errors = [-> { exec "/no/such" }, -> { exit!("text") }].map { |ending| work; ending.call rescue $!.class }
        work
        puts JSON.generate(errors)
      RUBY
      expect(child.json).to eq(%w[Errno::ENOENT TypeError])
      expect_work child, 3
    end

    it "is delivered by both sides of Process.daemon" do
      daemon = "IO.popen('-') { |io| io ? io.read : (work; Process.daemon(true, true); work) }"
      expect_work run_program("#{work}Collector.start; #{daemon}"), 2
    end

    it "is delivered when another Ractor ends the process" do
      child = run_program("#{work}Collector.start; work; Ractor.new { exit! 0 }; sleep")
      expect(seconds_in(:work, child.samples)).to be_within(0.06).of(0.15)
    end
  end

  describe "of a forked job", :once do
    def jobs(agent, source) = run_program(work + source, env: { "DD_TRACE_AGENT_URL" => agent.url })

    it "does not wait for a backend that its parent has found to be down" do
      agent = Backend.new(DatadogUpload, script: [[503, { "retry-after" => "600" }], *[:hang] * 3])
      child = jobs(agent, "Collector.start; Collector.flush; 3.times { Process.wait(fork { work; exit! }) }")
      expect(agent.requests.size).to eq(1)
      expect(seconds_in(:work, child.samples)).to be_within(0.15).of(0.45)
      expect(child.warnings).to match([/503.*tried again/, /asked for a pause. The 2 profiles .* are dropped/])
    end

    it "waits for a silent backend no longer than the timeout, and says so" do
      agent = Backend.new(DatadogUpload, script: [:hang])
      child = jobs(agent, "Collector.start(shutdown_timeout: 0.5, upload_timeout: 600); work; exit! 0")
      expect(child.warnings).to contain_exactly(include(agent.url, "no answer within DD_PROFILING_SHUTDOWN_TIMEOUT"))
    end
  end
end
