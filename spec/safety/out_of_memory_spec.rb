# frozen_string_literal: true

RSpec.describe "At a limit on its address space, the application runs on" do
  include LifecycleHelpers

  # With one arena, `malloc` has no address space put by for our threads.
  def limited(source, **env) = start_program(<<~RUBY + source, env: { "MALLOC_ARENA_MAX" => 1, **env })
    def size = File.read("/proc/self/status")[/VmSize:\\s*(\\d+)/, 1].to_i * 1024
    def leave(bytes) = Process.setrlimit(:AS, size + bytes, Process::RLIM_INFINITY)
    def lift = Process.setrlimit(:AS, Process::RLIM_INFINITY)
    def work = spin(0.1)
  RUBY

  # With much less than a megabyte, Ruby itself cannot run a method.
  it "wherever the limit strikes in a start" do
    child = limited(<<~RUBY).wait(timeout: 120)
      Collector.stats
      GC.disable
      ends = (1_000_000..40_000_000).step(1_000_000).map do |room|
        Process.wait2(fork { leave(room); exit!(Collector.start ? 0 : 2) }).last
      end
      puts JSON.generate(ends.map { _1.exitstatus || _1.inspect })
    RUBY
    expect(child.json.uniq).to eq([2, 0])
    expect(child.warnings).to all(match(/out of memory|did not start/)).and have_attributes(size: be_positive)
  end

  it "with all the room that it had, if the start is refused" do
    child = limited("Collector.stats; leave(20_000_000); before = size; puts [Collector.start, size - before].to_json")
    expect(child.wait.json).to match([false, be < 2_000_000])
  end

  it "when the profiler's tables outgrow it, and a later start works", if: Stress::ALLOCATIONS do
    child = limited(<<~'RUBY').wait(timeout: 120)
      PADDING = "x" * 240
      def fill(round) = 5_000.times { |n| DatadogProfiling.with_labels(id: "#{PADDING}#{round}_#{n}") { Object.new } }
      Collector.start(allocation_exact: true)
      fill(0)
      leave(30_000_000)
      (1..200).find { |round| fill(round) && !Collector.running? }
      lift
      flushed = Collector.flush
      stats = Collector.stats
      restarted = Collector.start
      work
      puts JSON.generate(flushed:, restarted:, **stats)
    RUBY
    message = "profiling is off and the open period is dropped, because the process is out of memory"
    expect(child.json).to include(running: false, flushed: false, restarted: true, failures: [message],
                                  dropped: include(out_of_memory: be > 5_000))
    expect([child.warnings, seconds_in(:work, child.samples)]).to match([[message], be_within(0.05).of(0.1)])
  end

  ["Collector.flush", "Collector.stop", "Collector.stats", "sleep 1.2", "exit! 0", "exit",
   "DatadogProfiling.with_labels(a: 1) { 0 }", "DatadogProfiling.profile { 0 }",
   "PROFILE.top", "Process.wait(fork { exit! 0 })"].each do |call|
    it "when it has taken every byte itself, and then calls `#{call}`" do
      child = limited(<<~RUBY, **Stress::EVERYTHING).wait(check: false)
        require "fiddle"
        # Not `Fiddle.malloc`, whose failure sets off a collection, in which Ruby itself can abort.
        MALLOC = Fiddle::Function.new(Fiddle::Handle::DEFAULT["malloc"], [Fiddle::TYPE_SIZE_T], Fiddle::TYPE_INTPTR_T)
        Collector.start
        PROFILE = DatadogProfiling.profile { work }
        work
        GC.start
        GC.disable
        leave(0)
        [1 << 20, 1 << 14].each { |bytes| nil until MALLOC.call(bytes).zero? }
        $stdout.syswrite("taken")
        #{call}
      RUBY
      expect([child.status, child.stdout]).to match([be_exited, "taken"]), child.inspect
    end
  end
end
