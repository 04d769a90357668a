# frozen_string_literal: true

RSpec.describe "Ten times as much costs the profiler at most ten times the time and memory:" do
  include Soak

  # `build` makes the application, `work` runs it, and both take the size. `seen` finds that size in the profile.
  cases = {
    threads: { size: 100, seen: ->(samples) { samples.under("Object#wait").by_label("thread id", "wall-time").size },
               source: <<~RUBY },
                 def wait = 4.times { sleep 0.5 }
                 def build(_) = nil
                 def work(size) = Array.new(size) { Thread.new { wait } }.each(&:join)
               RUBY
    depth: { size: 400, seen: ->(samples) { samples.map { |sample| sample.stack.size }.max },
             source: <<~RUBY },
               def descend(depth) = depth.zero? ? burn(0.005) : descend(depth - 1)
               def build(_) = nil
               def work(size) = 400.times { |n| n.odd? ? descend(size) : [size].each { descend(size) } }
             RUBY
    methods: { size: 20_000, seen: ->(samples) { samples.flat_map(&:names).grep(/#method_/).uniq.size },
               source: <<~'RUBY' }
                 def build(size) = $names = Array.new(size) { |n| Object.class_eval("def method_#{n} = [#{n}, self]") }
                 def work(_) = $names.each { |name| send(name) }
               RUBY
  }
  # Every method allocates, so counting each allocation puts each method in the profile.
  settings = { threads: {}, depth: { max_frames: 3000 }, methods: { allocation_exact: true } }

  # Time is the profiler's own count of its samples, hooks and recorder, plus the CPU time of the last flush.
  # Memory is how far the peak rose beyond its rise in the same work unprofiled.
  def cost(source, size, settings)
    profiled, plain = [true, false].map do |on|
      run_ruby(Stress::PRELUDE + source + <<~RUBY, flags: ["-rdatadog-profiling"], timeout: 300)
        def peak = File.read("/proc/self/status")[/VmHWM:\\s*(\\d+)/, 1].to_i
        def cpu = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :float_millisecond)
        build(#{size})
        before = peak
        Collector.start(allocation_enabled: true, heap_enabled: true, **#{settings}) if #{on}
        work(#{size})
        sampling, began = Collector.stats[:overhead_ms], cpu
        Collector.flush
        puts JSON.generate(ms: sampling + cpu - began, kb: peak - before)
      RUBY
    end
    { ms: profiled.json[:ms].round(1), kb: profiled.json[:kb] - plain.json[:kb], child: profiled }
  end

  cases.each do |name, example|
    it name.to_s, if: Stress::ALLOCATIONS do
      sizes = [example[:size], example[:size] * 10]
      small, large = Array.new(5) { sizes.map { |size| cost(example[:source], size, settings[name]) } }.transpose
      ratios = %i[ms kb].map do |unit|
        low, high = [small, large].map { |runs| median(runs.map { |run| run[unit] }) }
        high.fdiv(low).tap do |ratio|
          figure "#{name} #{sizes.join(" to ")}: #{low} to #{high} #{unit}, x#{ratio.round(1)}"
        end
      end
      expect(example[:seen].call(large.last[:child].samples)).to be >= sizes.last * 0.75
      expect(ratios).to all(be_between(0, 10))
    end
  end
end
