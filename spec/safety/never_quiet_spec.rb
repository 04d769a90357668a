# frozen_string_literal: true

RSpec.describe "Profiling goes on, or says why not," do
  # `later` burns 0.2 s in a method of its own.
  def run(source, env: {}, check: true)
    env = { **Stress::STEADY, **env }
    run_ruby(Stress::PRELUDE + <<~RUBY + source, env:, check:, flags: ["-rdatadog-profiling"])
      def later = Array.new(20_000, &:to_s) && spin(0.2)
      def mode = Collector.stats[:mode]
      def native(name) = Fiddle::Function.new(($library ||= Fiddle.dlopen(LIBRARY))[name], [], Fiddle::TYPE_INT).call
      autoload :Fiddle, "fiddle"
      LIBRARY = #{Stress.library("signals").dump}
    RUBY
  end

  def seconds(samples) = samples.total / 1e9

  def later_work(samples) = seconds(samples.under("Object#later"))

  def expect_later_work(child, *messages)
    expect(later_work(child.samples)).to be_within(0.1).of(0.2)
    expect(child.samples.under("Object#later").labelled("event" => nil).total).to be > 3e7
    expect(Stress.messages(child)).to match(messages)
  end

  def by_process(child)
    groups = child.profiles.group_by { |profile| profile.metadata[:process][:runtime_id] }.values
    groups.map { |profiles| Pprof::Samples.new(profiles.flat_map { |profile| profile.samples.to_a }) }
  end

  { "a fork" => "Process.wait(fork { later })",
    "a fork from another thread" => "Thread.new { Process.wait(fork { later }) }.join",
    "a fork through IO.popen" => "IO.popen('-') { |child| child ? child.read : later }",
    "a daemon" => "IO.popen('-') { |io| io ? io.read : (Process.daemon(true, true); later) }" }
    .each do |event, source|
    it "after #{event}, with none of the parent's samples" do
      child = run("def earlier = spin(0.1)\nCollector.start\nearlier\n#{source}")
      expect_later_work(child)
      parent, *descendants = by_process(child)
      expect(parent.under("Object#earlier")).not_to be_empty
      expect(descendants.flat_map { |samples| samples.under("Object#earlier").to_a }).to be_empty
      expect(descendants.last.under("Object#later").total("alloc-samples")).to be_positive if Stress::ALLOCATIONS
    end
  end

  it "after an exec that fails" do
    expect_later_work run("Collector.start; (exec('/nonexistent/program') rescue nil); later")
  end

  %w[DEFAULT SYSTEM_DEFAULT IGNORE].each do |action|
    it "after trap sets its signal to #{action}" do
      expect_later_work run("Collector.start; trap(:URG, #{action.dump}); later")
    end
  end

  it "after C code resets its signal" do
    expect_later_work run(<<~RUBY)
      Collector.start
      native("reset")
      burn(0.01) until File.read("/proc/self/status")[/SigCgt:\\s*(\\h+)/, 1].hex[Signal.list["URG"] - 1] == 1
      later
    RUBY
  end

  { before: "trap(:URG) { calls += 1 }; Collector.start", after: "Collector.start; trap(:URG) { calls += 1 }" }
    .each do |time, source|
    it "when the application traps its signal #{time} the start, and that handler gets no ticks" do
      child = run(<<~RUBY)
        calls = 0
        #{source}
        sleep 0.02
        calls = 0
        later
        Process.kill(:URG, $$)
        sleep 0.01 while calls.zero?
        puts calls
      RUBY
      expect_later_work(child, /fallback.*own handler for SIGURG/)
      expect(child.json).to eq(1)
    end
  end

  { before: "native('take'); Collector.start", after: "Collector.start; native('take')" }.each do |time, source|
    it "when C code takes its signal #{time} the start, and that handler stays" do
      child = run("#{source}; sleep 0.01 until mode == 'fallback'; later; Collector.stop; puts native('is_taken')")
      expect_later_work(child, /fallback.*own handler for SIGURG/)
      expect(child.json).to eq(1)
    end
  end

  it "when its signal was blocked before the start" do
    expect_later_work(run("native('block'); Collector.start; Thread.new { later }.join"), /fallback.*is blocked/)
  end

  # The watchdog, which Ruby 3.1 lacks, makes a timer on its own thread before it first sleeps.
  it "when the system has no more timers to give" do
    child = run(<<~RUBY)
      Collector.start
      is_ready = -> { Dir["/proc/self/task/*/stat"].any? { File.read(_1).include?("(ddprof-watchdog) S") } }
      sleep 0.01 until RUBY_VERSION < "3.2" || is_ready.call
      Process.setrlimit(:SIGPENDING, 0)
      Thread.new { later }.join
    RUBY
    expect_later_work(child, /fallback.*timer could not be created/)
  end

  it "when the VM's layout is not the one that it knows" do
    expect_later_work(run("lab.shift_layout(0, 8); Collector.start; later"), /fallback/)
  end

  it "after a pause of the whole process, which is not charged as CPU time" do
    expect_later_work run(<<~RUBY)
      Collector.start
      pause = spawn("sleep 0.05; kill -STOP \#{$$}; sleep 0.5; kill -CONT \#{$$}")
      later
      Process.wait(pause)
    RUBY
  end

  it "with a Ractor in the fallback, where its time is unattributed" do
    child = run(<<~RUBY, env: RUBY_VERSION >= "3.3" ? SamplingHelpers::MODES["without signals"] : {})
      def idle(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take
      Collector.start
      ractor = Ractor.new { Ractor.receive && DatadogProfiling.with_labels(in: "ractor") { spin(0.4) } }
      idle(ractor.send(true))
      GC.start
      later
    RUBY
    expect(later_work(child.samples)).to be_within(0.1).of(0.2)
    expect(seconds(child.samples.under("Object#idle"))).to be < 0.05
    expect(seconds(child.samples.at_leaf("Unattributed"))).to be > 0.3
    expect(child.warnings).to include(/fallback.*Ractors/, /GC profiling is off/, /allocation profiling is off/)
    expect(child.warnings).to eq(child.warnings.uniq)
  end

  { "alive" => "Ractor.new { Ractor.receive }",
    "finished" => "Ractor.new { 1 }.then { _1.respond_to?(:value) ? _1.value : _1.take }\n" \
                  "sleep 0.01 until Ractor.count == 1" }
    .each do |state, source|
    it "when a Ractor that is #{state} is older than the profiler" do
      child = run("#{source}; Collector.start; later")
      expect(later_work(child.samples)).to be_within(0.1).of(0.2)
      expect(child.warnings.grep(/fallback.*Ractors/).size).to eq(RUBY_VERSION >= "3.3" ? 0 : 1)
    end
  end

  describe "under M:N scheduling", if: RUBY_VERSION >= "3.3" do
    let(:child) { run(<<~RUBY, env: { "RUBY_MN_THREADS" => 1 }, check: false) }
      def busy = 20.times { burn(0.02); sleep 0.001 }
      def idle = 100.times { sleep 0.004 }
      Collector.start
      [Thread.new { busy }, *Array.new(3) { Thread.new { idle } }].each(&:join)
    RUBY

    it "where each thread is charged only its own time" do
      samples = child.samples
      expect(seconds(samples.under("Object#idle"))).to be < 0.06
      expect(seconds(samples.under("Object#busy"))).to be_between(0.2, 0.5)
      expect([Stress.messages(child), child.profiles.first.metadata[:audit][:mode]]).to eq([[], fast_mode])
    end

    it "up to a clean exit" do
      skip "Ruby 4.0.6 can crash as it frees a VM with M:N threads, unprofiled too" if RUBY_VERSION.start_with?("4.0.")
      expect(child.status).to be_success, child.inspect
    end
  end
end
