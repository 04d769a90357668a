# frozen_string_literal: true

RSpec.describe "memory", if: SamplingHelpers.allocation_hook? do
  let(:allocations) { { "DD_PROFILING_ALLOCATION_ENABLED" => "true", "DD_PROFILING_SAMPLE_INTERVAL_MS" => 4 } }
  let(:heap) { { **allocations, "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true" } }

  # The largest difference between the profile and Ruby's own count for a method, in points of all objects.
  def worst_error(program, env: {})
    run = run_sampled(<<~RUBY, env: { **allocations, **env })
      COUNTED = Hash.new(0)
      def count(name)
        before = GC.stat(:total_allocated_objects)
        send(name)
        COUNTED[name] += GC.stat(:total_allocated_objects) - before
      end
      #{program}
      report(**COUNTED)
    RUBY
    samples = run.samples
    errors = run.json.map { |name, objects| samples.under("Object##{name}").total("alloc-samples") - objects }
    100.0 * errors.map(&:abs).max / run.json.values.sum
  end

  describe "allocation samples" do
    # Two seconds of samples scatter by about 4 points, so the median of three runs is judged.
    {
      "a rush beside a trickle" => <<~RUBY,
        def rush = 3_000.times { Object.new }
        def dawdle = 1_000.times { Object.new && spin(20) }
        for_cpu(2) { count(:rush) && count(:dawdle) }
      RUBY
      "a loop in step with the kernel's ticks" => <<~RUBY,
        def in_half(half) = (10.times { Object.new } while (wall_now / 1_000_000) % 2 == half)
        def even = in_half(0)
        def odd = in_half(1)
        for_cpu(2) { count(:even) && count(:odd) }
      RUBY
      "long phases" => <<~RUBY,
        def rush = for_cpu(0.8) { 1_000.times { Object.new } }
        def dawdle = for_cpu(1.7) { 1_000.times { Object.new && spin(30) } }
        count(:rush) && count(:dawdle)
      RUBY
      "pauses" => <<~RUBY,
        def after_pause = 2_000.times { Object.new }
        def before_pause = 6_000.times { Object.new }
        # With pauses of one length, a round can divide the kernel's tick, which the manual lists as a limit.
        random = Random.new(1)
        for_cpu(3) { count(:after_pause) && count(:before_pause) && sleep(random.rand(0.001)) }
      RUBY
      "allocation inside C methods" => <<~RUBY,
        TEXT = "word " * 200_000
        def in_c = TEXT.split
        def in_ruby = 200_000.times { Object.new }
        for_cpu(2) { count(:in_c) && count(:in_ruby) }
      RUBY
      "a large live heap" => <<~RUBY
        KEPT = Array.new(2_000_000) { Object.new }
        def rush = 30_000.times { Object.new }
        def dawdle = 10_000.times { Object.new && spin(20) }
        for_cpu(2) { count(:rush) && count(:dawdle) }
      RUBY
    }.each do |name, program|
      it "are unbiased with #{name}" do
        errors = Array.new(2) { worst_error(program) }
        errors << worst_error(program) if errors.one? { |error| error < 12 }

        expect(errors.sort[1]).to be < 12
      end
    end

    SamplingHelpers::MODES.each do |mode, env|
      it "sum to what GC.stat counted, by class and type, #{mode}" do
        run = run_sampled(<<~RUBY, env: { **allocations, **env })
          class Ticket; end
          Collector.flush
          before = GC.stat(:total_allocated_objects)
          for_cpu(1.5) { 100.times { Ticket.new && "a" * 2 } }
          objects = GC.stat(:total_allocated_objects) - before
          Collector.flush
          report(objects:)
        RUBY
        samples = run.profiles[1].samples

        expect(samples.total("alloc-samples")).to be_within(0.5).percent_of(run.json[:objects])
        expect(samples.labelled("allocation class" => "Ticket", "ruby vm type" => "T_OBJECT").total("alloc-samples"))
          .to be_within(0.12 * run.json[:objects]).of(run.json[:objects] / 3)
      end

      it "count every object in the exact mode, #{mode}" do
        run = run_sampled(<<~RUBY, env: { "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true", **env })
          TEXT = ("word " * 30_000).freeze
          def build = 12_345.times { Object.new }
          def cut = TEXT.split
          build && cut
        RUBY
        counts = %w[build cut].map { run.samples.under("Object##{_1}").by_label("allocation class", "alloc-samples") }

        expect(counts).to match([include("Object" => 12_345), include("String" => 30_000, "Array" => 1)])
      end
    end

    it "count a thread that mostly sleeps, and give it none of a rush's objects" do
      run = run_sampled(<<~RUBY, env: allocations)
        class Rare; end
        def rare = 3.times { Rare.new }
        500_000.times { Object.new }
        sleep(0.1)
        Thread.new { 50.times { rare && sleep(0.02) } }.join
      RUBY

      expect(run.samples.under("Object#rare").labelled("allocation class" => "Rare").total("alloc-samples"))
        .to be_within(15).of(150)
    end

    # The aim is two for each interval. The profiler lengthens that on a slow machine, so the count alone says nothing.
    it "keep their rate where nothing says which thread runs" do
      env = allocations.merge(SamplingHelpers::MODES["with public calls only"],
                              "DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE" => 20)
      run = run_sampled(<<~RUBY, env:)
        def early = for_cpu(1.5) { 1_000.times { Object.new } }
        def late = for_cpu(0.1) { 1_000.times { Object.new } }
        early
        report(intervals: Array.new(10) { late || (100 / Collector.stats[:interval_ms]) }.sum)
      RUBY

      expect(run.samples.under("Object#late").total("alloc-samples-unscaled")).to be > 0.8 * run.json[:intervals]
    end

    it "leave other users of the hook seeing every object" do
      run = run_sampled(<<~RUBY, env: allocations)
        require "objspace"
        def litter = for_cpu(0.3) { 1_000.times { Object.new } }
        def afterwards = litter
        litter
        missed = ObjectSpace.trace_object_allocations do
          Array.new(300_000) { Object.new }.count { |object| ObjectSpace.allocation_sourceline(object).nil? }
        end
        afterwards
        report(missed:)
      RUBY

      expect(run.json).to eq(missed: 0)
      expect(run.samples.under("Object#afterwards").total("alloc-samples-unscaled")).to be > 20
    end
  end

  # Before Ruby 3.2 it also polls waits.
  describe "the ticker thread, which opens windows in a long run",
           if: SamplingHelpers.allocation_hook? && SamplingHelpers.gvl_events? do
    it "sleeps whenever the program does, and ends with the profiler" do
      run = run_sampled(<<~RUBY, env: allocations)
        def ticker = Dir["/proc/self/task/*"].find { |task| File.read("\#{task}/comm").start_with?("ddprof-ticker") }
        def wakeups = File.read("\#{ticker}/status")[/^voluntary_ctxt_switches:\\s*(\\d+)/, 1].to_i
        def wakeups_in = wakeups.then { |before| yield && (wakeups - before) }
        def litter(seconds) = for_cpu(seconds) { 1_000.times { Object.new } } || true
        litter(0.2)
        busy = wakeups_in { litter(1) }
        sleep(0.1)
        idle = wakeups_in { sleep(0.3) }
        pausing = wakeups_in { 20.times { litter(0.02) && sleep(0.001) } }
        status = "\#{ticker}/status"
        Collector.stop
        sleep(0.01) while File.exist?(status)
        report(busy:, idle:, pausing:)
      RUBY

      expect(run.json).to match(busy: be > 20, idle: 0, pausing: 0)
    end

    it "wakes to take over when the application takes the signal" do
      run = run_sampled(<<~RUBY, env: allocations)
        def afterwards = burn(0.5)
        sleep(0.1)
        trap("URG") {}
        afterwards
      RUBY

      expect(run.samples.under("Object#afterwards").total("cpu-time")).to be_within(20).percent_of(5e8)
    end
  end

  describe "the shared walk" do
    let(:safe_points) { { **allocations, "DD_PROFILING_SIGHANDLER_SAMPLING_ENABLED" => "false" } }

    # A call must last several intervals: what is pending when it returns goes to its caller.
    it "gives a C method that allocates its time at safe points, and loses none" do
      run = run_sampled(<<~RUBY, env: safe_points)
        TEXT = "word " * 1_000_000
        def cut = for_cpu(1) { TEXT.split }
        report(spent: cpu_of { cut }, **Collector.stats)
      RUBY
      cutting = run.samples.under("Object#cut")

      expect(run.json[:shared_walks]).to be > run.json[:cpu_samples] / 2
      expect(cutting.under("String#split").total).to be > 0.8 * run.json[:spent]
      expect(cutting.total).to be_within(10).percent_of(run.json[:spent])
    end

    it "takes pending time exactly once" do
      env = { "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true", "DD_PROFILING_GC_ENABLED" => "0" }
      run = run_sampled(<<~RUBY, env:)
        Lab.switch(:empty_handler, true)
        def cut = Lab.add_pending(1_000) && "a b c".split
        Collector.flush
        before = Collector.stats[:shared_walks]
        50.times { cut }
        report(shared: Collector.stats[:shared_walks] - before)
      RUBY
      samples = run.profiles.last.samples

      expect([run.json[:shared], samples.total, samples.under("Object#cut").total]).to eq([50, 50_000, 50_000])
    end
  end

  describe "the live heap" do
    SamplingHelpers::MODES.values_at("by default", "with public calls only").each do |env|
      it "has what was kept, with its size and age, across profiles and compaction #{env.keys.first}" do
        run = run_sampled(<<~RUBY, env: { **heap, **env, "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true" })
          require "objspace"
          KEPT = []
          def leak = KEPT << "k".b * 1_000
          def churn = "c".b * 1_000
          3.times do
            1_000.times { leak && churn }
            GC.compact
            Lab.switch(:no_lasting_dictionary, true) || Collector.flush
          end
          KEPT.slice!(0, 500).clear
          KEPT.each { |string| string << "k" * 5_000 }
          GC.start
          report(bytes: KEPT.sum { |string| ObjectSpace.memsize_of(string) })
        RUBY
        live = run.profiles.last.samples.labelled("allocation class" => "String")

        expect(live.under("Object#leak").total("heap-live-samples")).to be_within(5).of(2_500)
        expect(live.under("Object#leak").total("heap-live-size")).to be_within(1).percent_of(run.json[:bytes])
        expect(live.under("Object#churn").total("heap-live-samples")).to be <= 5
        expect(live.under("Object#leak").by_label("gc gen age", "heap-live-samples").keys.minmax)
          .to match([be >= 2, be >= 4])
      end
    end

    it "stays bounded and unbiased when more objects live than it tracks" do
      run = run_sampled(<<~RUBY, env: { **heap, "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true" })
        def early = Array.new(50_000) { Object.new }
        def late = Array.new(150_000) { Object.new }
        KEPT = [early, late]
        GC.start
        report(**Collector.stats)
      RUBY

      expect(run.json[:tracked_objects]).to be <= 20_000
      expect(%w[early late].map { run.samples.under("Object##{_1}").total("heap-live-samples") })
        .to match([be_within(12).percent_of(50_000), be_within(8).percent_of(150_000)])
    end

    it "estimates a large sampled leak, with its endpoint" do
      run = run_sampled(<<~RUBY, env: heap)
        KEPT = []
        def leak = 500.times { KEPT << Object.new }
        def churn = 500.times { Object.new }
        request = Context.begin_request("Leaky#show")
        for_cpu(2) { leak && churn && spin(20_000) }
        request.finish
        GC.start
        report(kept: KEPT.size)
      RUBY
      live = run.samples.labelled("trace endpoint" => "Leaky#show")

      expect(live.under("Object#leak").total("heap-live-samples")).to be_within(25).percent_of(run.json[:kept])
      expect(live.under("Object#churn").total("heap-live-samples")).to be < 0.01 * run.json[:kept]
    end
  end
end
