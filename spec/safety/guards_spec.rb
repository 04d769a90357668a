# frozen_string_literal: true

RSpec.describe "The guards around the VM" do
  include LifecycleHelpers

  let(:program) { "def work = spin(0.2)\nCollector.start\nwork\nputs JSON.generate(Collector.stats)" }

  it "refuse every other word of the Ractor as the owner of the GVL" do
    child = run_program(<<~RUBY)
      SAMPLING = Collector.stats && DatadogProfiling.const_get(:Settings).new.sampling
      shifts = (-512..512).step(8).select do |bytes|
        Process.wait2(fork do
          lab.shift_layout(1, bytes)
          exit!(DatadogProfiling.const_get(:Native).probe(SAMPLING)[:mode] != "fallback")
        end).last.then { _1.signaled? ? abort("a crash at \#{bytes}") : _1.success? }
      end
      puts JSON.generate(shifts)
    RUBY
    expect(child.json).to eq([0])
  end

  it "pass wherever the start is called from" do
    child = run_program(<<~RUBY)
      places = [->(&start) { [1].each_with_index(&start) }, ->(&start) { (1..1).lazy.map(&start).first },
                ->(&start) { Enumerator.new(&start).to_a }, ->(&start) { Fiber.new(&start).resume },
                ->(&start) { Thread.new(&start).join }, ->(&start) { eval("start.call") },
                ->(&start) { Class.new { define_method(:run, &start) }.new.run }]
      fast = places.map do |place|
        Process.wait2(fork { place.call { Collector.start }; exit!(Collector.stats[:mode] != "fallback") }).last.success?
      end
      puts JSON.generate(fast.uniq)
    RUBY
    expect([child.json, child.warnings]).to eq([[true], []])
  end

  it "stop the walks in the signal handler when ZJIT is enabled later" do
    skip "this Ruby has no ZJIT" unless defined?(RubyVM::ZJIT.enable)
    child = run_program(<<~RUBY)
      Collector.start
      before = Collector.stats[:mode]
      RubyVM::ZJIT.enable
      def work = spin(0.2)
      work
      puts JSON.generate([before, Collector.stats[:mode], RubyVM::ZJIT.enabled?])
    RUBY
    expect([child.json, child.warnings]).to match([["signal", "safe-point", true], [/ZJIT is on/]])
    expect(seconds_in(:work, child.samples)).to be_within(0.08).of(0.2)
  end

  it "know a libruby that patchelf has changed" do
    library = File.read("/proc/self/maps")[%r{/\S+/libruby\S+}] or skip "this Ruby has no libruby"
    FileUtils.cp(library, copy = File.join(scratch, File.basename(library)))
    run_command(Tools.patchelf, "--set-rpath", "#{File.dirname(library)}:/#{"padding" * 500}", copy)
    child = run_program("abort unless File.read('/proc/self/maps').include?(#{copy.dump})\n#{program}",
                        env: { "LD_PRELOAD" => copy, "RUBYLIB" => [RubyProcess::LIB, *$LOAD_PATH].join(":") })
    expect([child.json[:mode], child.warnings]).to eq([fast_mode, []])
  end

  it "name a reopened core class from the profiler's own thread, with boxes on", if: RUBY_VERSION >= "4" do
    child = run_program(<<~RUBY, env: { "RUBY_BOX" => 1 })
      class Array; def visit = each { yield }; end
      Collector.start(upload_period: 1)
      Thread.new { [1].visit { sleep } }
      sleep 2.5
    RUBY
    expect(child.profiles.first.samples.under("Array#visit").total("wall-time")).to be > 5e8
  end

  it "use no timer under gVisor, where it would interrupt system calls", :once do
    sandbox = ["runsc", "--root", scratch, "--network=none", "--rootless", "do"]
    skip "gVisor does not run here" unless system(*sandbox, "true", out: File::NULL, err: File::NULL)
    child = Stress.start("native_eintr", seconds: 3, wrapper: sandbox).wait(timeout: 120)
    expect([child.stdout, child.warnings]).to match(["ok\n", [/fallback.*gVisor/]])
  end

  # `GC.stat(:read_barrier_faults)` also counts the collector's own reads, which come and go with the heap's layout.
  SamplingHelpers::MODES.each do |mode, env|
    it "let no waking thread read a page that compaction has protected, #{mode}" do
      env = { **env, "LD_PRELOAD" => Stress.library("fault_watch") }
      child = Stress.start("compaction_wakeups", seconds: 1, env:).wait(timeout: 120)
      expect(child.stderr).not_to include("a fault on another thread")
    end
  end

  it "pass their self-check while another profiler keeps an interrupt pending", :once do
    run = run_ruby(<<~RUBY, timeout: 30)
      require "datadog-profiling"
      require "stackprof"
      StackProf.run(mode: :wall, interval: 100) { DatadogProfiling::Collector.start }
      print DatadogProfiling::Collector.stats[:mode]
    RUBY

    expect(run.stdout).to eq(fast_mode)
  end
end
