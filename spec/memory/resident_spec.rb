# frozen_string_literal: true

RSpec.describe "resident memory", if: File.exist?("/proc/self/smaps_rollup") do
  parts = %i[ruby_heap_live ruby_heap_free malloc_in_use malloc_free jit_code files other]

  { "glibc's malloc" => {}, "jemalloc" => { "LD_PRELOAD" => Tools.jemalloc } }.each do |allocator, env|
    it "is divided into parts that add up, and that follow what the program does, with #{allocator}" do
      skip "needs jemalloc" if env.value?(nil)
      run = run_sampled(<<~RUBY, env:)
        def rss = File.read("/proc/self/statm").split[1].to_i * 4096
        def step = GC.start || Collector.flush
        step
        texts, objects = Array.new(20_000) { "t" * 2_000 }, Array.new(500_000) { Object.new }
        step
        report(rss:)
        texts.each_slice(10) { _1.drop(1).each(&:clear) }
        objects.each_index { objects[_1] = nil unless (_1 % 100).zero? }
        step
      RUBY
      before, full, holed = run.profiles.map { _1.metadata[:memory] }

      expect(full).to include(rss: be_within(10).percent_of(run.json[:rss]), shared_with_parent: nil)
      expect([before, full, holed].map { _1.values_at(*parts).sum - _1[:rss] }).to eq([0, 0, 0])
      expect(full[:ruby_heap_live] - before[:ruby_heap_live]).to be_within(20).percent_of(500_000 * 40)
      expect(holed[:ruby_heap_free] - full[:ruby_heap_free]).to be > 1e7
      expect(full[:malloc_in_use] - holed[:malloc_in_use]).to be > 2.5e7
      expect(holed[:malloc_free]).to be > 1.5e7
    end
  end

  it "says what a child still shares with its parent, and how much code a JIT has made" do
    run = run_sampled(<<~RUBY)
      KEPT = "k" * 50_000_000
      100.times { spin(100) }
      Process.wait(child = fork { nil })
      report(child:, jit: defined?(RubyVM::YJIT) && RubyVM::YJIT.enabled? ? RubyVM::YJIT.runtime_stats[:code_region_size] : 0)
    RUBY
    child, parent = run.profiles.partition { _1.metadata.dig(:process, :pid) == run.json[:child] }.map(&:last)

    expect(child.metadata[:memory][:shared_with_parent]).to be_between(5e7, child.metadata[:memory][:rss])
    expect(parent.metadata[:memory][:jit_code]).to be_between(run.json[:jit], (2 * run.json[:jit]) + 65_536)
  end

  it "has the rise of its peak charged to the line and the request that caused it", if: Stress::ALLOCATIONS do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_ALLOCATION_ENABLED" => "true" })
      def export = ("e" * 80_000_000).clear
      def show = ("s" * 1_000_000).clear
      %i[show export show show].each { |name| Context.begin_request(name.to_s).tap { send(name) }.finish }
    RUBY
    rises = run.samples.labelled("request id" => Integer)

    expect(rises.under("Object#export").by_label("trace endpoint", "peak-rss-growth"))
      .to match("export" => be_within(10).percent_of(8e7))
    expect(rises.under("Object#show").total("peak-rss-growth")).to be < 5e6
  end
end
