# frozen_string_literal: true

RSpec.describe "native memory" do
  # The library is loaded after the start, and has its imports changed by the recorder.
  def run_hoarder(source, env: {}, flags: [])
    env = { "DD_PROFILING_NATIVE_MEMORY_ENABLED" => "true", **env,
            "STRESS_HOARDER" => Stress.library("hoarder", *flags) }
    run_sampled(<<~RUBY + source, env:)
      require "#{Stress::FOLDER}/hoarder"
      HOLDING, RELEASING = [true, false].map { |gvl| Hoarder.new(gvl:) }
      def watched? = Collector.stats[:samples].then { HOLDING.call(:give_back, 0, 9 << 20) || Collector.stats[:samples] > _1 }
      sleep(0.05) until Array.new(5) { watched? }.all?
    RUBY
  end

  def megabytes(run, type, *methods) = methods.map { run.samples.under("Object##{_1}").total(type) / 1e6 }

  ways = { "bound lazily" => [{}, %w[-Wl,-z,lazy]],
           "bound at once and sealed" => [{}, %w[-fno-plt -Wl,-z,relro,-z,now]],
           "with public calls only" => [SamplingHelpers::MODES["with public calls only"], []],
           "with jemalloc" => [{ "LD_PRELOAD" => Tools.jemalloc }, []] }
  ways.each do |way, (env, flags)|
    it "is charged to the Ruby stack for every way to allocate, with or without the GVL, #{way}" do
      skip "needs jemalloc" if env.value?(nil)
      run = run_hoarder(<<~RUBY, env:, flags:)
        7.times { |way| eval("def leak\#{way} = 50.times { HOLDING.call(:leak, \#{way}, 64_000) }"); send("leak\#{way}") }
        def released = RELEASING.call(:leak_many, 4_000, 20_000)
        def tidy = 14.times { |way| 10.times { HOLDING.call(:give_back, way % 7, 64_000) } }
        def of_ruby = $kept = "r" * 20_000_000
        [tidy, of_ruby, released]
      RUBY

      expect(megabytes(run, "native-live-size", *(0..6).map { "leak#{_1}" })).to all(be_within(10).percent_of(3.2))
      expect(megabytes(run, "native-live-size", :released, :tidy, :of_ruby))
        .to match([be_within(10).percent_of(80), be < 0.1, be < 0.1])
      expect(megabytes(run, "native-alloc-size", :tidy)).to match([be_within(10).percent_of(8.96)])
      expect(run.warnings).to be_empty
    end
  end

  it "follows a block that grows by small steps and shrinks again, and counts no call that fails" do
    run = run_hoarder(<<~RUBY)
      def grow = HOLDING.call(:resize, 80_000, 100)
      def shrink = HOLDING.call(:resize, 20_000, -100)
      def failing = HOLDING.call(:fail, 0, 1_000_000)
      [grow, shrink, failing]
    RUBY

    expect(megabytes(run, "native-alloc-size", :grow, :shrink, :failing))
      .to match([be_within(10).percent_of(8), be < 0.1, be_within(10).percent_of(1)])
    expect(megabytes(run, "native-live-size", :grow, :failing)).to match([be_within(10).percent_of(6), be < 0.1])
  end

  it "of threads that Ruby does not know has no Ruby stack" do
    run = run_hoarder("HOLDING.call(:churn_in_threads, 4, 1)")

    expect(run.samples.at_leaf("In native code").labelled("thread id" => nil).total("native-alloc-size")).to be > 1e6
  end

  it "leaves every import and every page's protection as it was when the profiler stops" do
    env = { "DD_PROFILING_ENABLED" => nil, "LD_PRELOAD" => Stress.library("hoarder", "-Wl,-z,relro,-z,now") }
    run = run_sampled(<<~'RUBY', env:)
      require "fiddle"
      def sealed = File.readlines("/proc/self/maps").grep(/ r--p .*(hoarder|libruby)/).map { _1[/\S+/] }
      def contents = sealed.map { |range| range.split("-").map(&:hex).then { Fiddle::Pointer.new(_1)[0, _2 - _1].sum } }
      before = [sealed, contents]
      during = nil
      DatadogProfiling.profile(native_memory_enabled: true) { during = [sealed, contents] }
      report(during: during.zip(before).map { _1 == _2 }, after: [sealed, contents] == before)
    RUBY

    expect(run.json).to eq(during: [true, false], after: true)
  end
end
