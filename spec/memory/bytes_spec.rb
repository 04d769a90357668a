# frozen_string_literal: true

RSpec.describe "bytes", if: SamplingHelpers.allocation_hook? do
  let(:heap) { { "DD_PROFILING_ALLOCATION_ENABLED" => "true", "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true" } }

  def totals(samples, type, *methods) = methods.to_h { |name| [name, samples.under("Object##{name}").total(type)] }

  ways = { "by default" => {}, "with public calls only" => SamplingHelpers::MODES["with public calls only"],
           "with jemalloc" => { "LD_PRELOAD" => Tools.jemalloc } }
  ways.each do |way, env|
    it "are right for rare giants, growing objects and many small ones, #{way}" do
      skip "needs jemalloc" if env.value?(nil)
      # No JIT, as `memsize_of` does not know of the megabytes that compiling these methods takes from `malloc`.
      run = run_sampled(<<~RUBY, env: { **heap, **env, "DD_PROFILING_ENABLED" => nil }, flags: [])
        require "objspace"
        GIANTS, SMALL, TEXT, NUMBERS, LIST, PIECE = [], Array.new(20_000), +"", {}, [], "p" * 100_000
        def giants = GIANTS << ("g" * 1_000_000)
        def small(round) = 1_000.times { SMALL[(round * 1_000) + _1] = "s" * 1_000 }
        def text = 10.times { TEXT << PIECE }
        def numbers = 20_000.times { NUMBERS[NUMBERS.size] = 1 }
        def list = 100_000.times { LIST << 1 }
        def garbage = 20_000.times { Object.new } && ("x" * 2_000_000)
        Collector.start
        20.times { |round| [giants, small(round), text, numbers, list, garbage] && round % 8 == 0 && GC.compact }
        GC.start
        size = ->(objects) { objects.sum { ObjectSpace.memsize_of(_1) } }
        report(**{ giants: GIANTS, small: SMALL, text: [TEXT], numbers: [NUMBERS], list: [LIST] }.transform_values(&size))
      RUBY
      live = totals(run.samples, "heap-live-size", *run.json.keys, :garbage)

      expect(live).to match(**run.json.transform_values { be_within(15).percent_of(_1) }, garbage: be < 2.5e6)
      expect(totals(run.samples, "alloc-size", :giants, :text, :garbage))
        .to match(giants: be_within(3).percent_of(2e7), text: be_within(15).percent_of(run.json[:text]),
                  garbage: be_between(4e7, 7e7))
      expect(run.warnings).to be_empty
    end
  end

  it "go to the line that grew a buffer, shrink with it, and name the class of many alike" do
    run = run_sampled(<<~RUBY, env: heap)
      def make = String.new(capacity: 3_000_000) << "m"
      def grow(text) = text << PIECE
      def shrunk = ("s" * 8_000_000).tap { _1[1_000_000..] = "" }.freeze
      def alike = Array.new(3_000) { "a" * 2_000 }
      def refused = "r" * (1 << 50)
      PIECE = "p" * 5_000_000
      KEPT = [grow(make), shrunk, alike]
      begin; refused; rescue NoMemoryError; end
      GC.start
      require "objspace"
      report(grown: ObjectSpace.memsize_of(KEPT[0]), shrunk: ObjectSpace.memsize_of(KEPT[1]))
    RUBY

    expect(totals(run.samples, "heap-live-size", :make, :grow, :shrunk))
      .to match(make: be_within(3).percent_of(3e6), grow: be_within(3).percent_of(run.json[:grown] - 3e6),
                shrunk: be_within(5).percent_of(run.json[:shrunk]))
    expect(run.samples.under("Object#refused").total("alloc-size")).to be < 1e6
    expect(run.samples.under("Object#alike").by_label("allocation class", "heap-live-size")["String"])
      .to be_within(10).percent_of(3_000 * 2_040)
  end

  it "count the small arrays that are kept once, at the line that made them" do
    run = run_sampled(<<~RUBY, env: { **heap, "DD_PROFILING_ENABLED" => nil })
      def rows = Array.new(2_000) { Array.new(500, 0) }
      def later = 3.times { GC.start }
      Collector.start
      KEPT = rows
      later
    RUBY

    expect(run.samples.under("Object#rows").total("heap-live-size")).to be_within(15).percent_of(2_000 * 4_040)
    expect(run.samples.total("heap-live-size")).to be < 1.2 * 2_000 * 4_040
  end

  it "of a child are its own, though it frees what its parent had sampled" do
    run = run_sampled(<<~RUBY, env: heap)
      def inherited = Array.new(10) { "i" * 1_000_000 }
      def own = Array.new(5) { "o" * 1_000_000 }
      kept = inherited
      Process.wait(child = fork { kept.each(&:clear) && (kept = own) && GC.start })
      GC.start
      report(child:)
    RUBY
    child, parent = run.profiles.partition { _1.metadata.dig(:process, :pid) == run.json[:child] }.map(&:last)

    expect([child, parent].map { |profile| totals(profile.samples, "heap-live-size", :inherited, :own) })
      .to match([{ inherited: 0, own: be_within(1).percent_of(5e6) },
                 { inherited: be_within(1).percent_of(1e7), own: 0 }])
  end

  it "are left out, with the reason, where malloc is not watched" do
    run = run_sampled(<<~RUBY, env: { **heap, "DD_PROFILING_MALLOC_HOOKS_ENABLED" => "false" })
      PIECE = "k" * 100
      def keep = Array.new(20_000) { PIECE * 10 }
      KEPT = keep
      GC.start
    RUBY

    expect(run.profiles.last.sample_types).not_to include("alloc-size")
    expect(run.warnings).to contain_exactly(/allocated bytes are off.*because DD_PROFILING_MALLOC_HOOKS_ENABLED/)
    expect(run.samples.under("Object#keep").total("heap-live-samples")).to be_positive
  end

  describe "a block's heap" do
    it "is what it keeps: not what it dropped, nor what was there before, and the collection is not its time" do
      run = run_sampled(<<~RUBY, env: heap)
        def before = Array.new(8) { "b" * 1_000_000 }
        def keep = Array.new(2_000) { "k" * 1_000 }
        def drop = Array.new(10_000) { "d" * 1_000 }.tap { 4.times { GC.start(full_mark: false) } }.clear
        KEPT = [before]
        DatadogProfiling.profile(output: "\#{ENV["DD_PROFILING_OUTPUT_DIR"]}/block") { drop && (KEPT << keep) }
      RUBY
      samples = Pprof.read("#{run.output_dir}/block").samples

      expect(totals(samples, "heap-live-size", :before, :keep, :drop))
        .to match(before: 0, keep: be_within(15).percent_of(2_000 * 1_048), drop: be < 2e5)
      expect(samples.under(/Capture#fetch/)).to be_empty
    end
  end
end
