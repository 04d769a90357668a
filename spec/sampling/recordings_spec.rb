# frozen_string_literal: true

RSpec.describe "recordings side by side" do
  def run_recording(source, **options)
    run_sampled(<<~RUBY, args: [scratch_path], **options)
      Native = DatadogProfiling.const_get(:Native)
      def record(scope, &)
        user = Native.join(DatadogProfiling.const_get(:Settings).new.sampling)
        Lab.capture(user, {}, scope, &)
        File.binwrite(ARGV[0], Native.captured(user))
      ensure
        Native.leave(user)
      end
      #{source}
    RUBY
  end

  def scratch_path = File.join(scratch, "block.pprof")

  def block = Pprof.read(scratch_path)

  def fired(samples) = samples.at_leaf(/Lab.sample/).map { |sample| sample.values["cpu-time"] }

  SamplingHelpers::MODES.each do |mode, env|
    it "each sample at their own interval, and agree on the time, #{mode}" do
      run = run_recording(<<~RUBY, env: { **env, "DD_PROFILING_SAMPLE_INTERVAL_MS" => 200 })
        def work = burn(1)
        DatadogProfiling.profile(interval_ms: 10, output: ARGV[0]) { work }
        report(interval_ms: Collector.stats[:interval_ms], cpu: cpu_now)
      RUBY
      fine, coarse = [block.samples, run.samples].map { |samples| samples.under("Object#work") }

      expect([block.period, run.profiles.first.period, run.json[:interval_ms]]).to eq([10_000_000, 200_000_000, 200])
      expect([fine.total("cpu-samples"), coarse.total("cpu-samples")]).to match([be > 50, be_between(3, 6)])
      expect(fine.total).to be_between(9e8, run.json[:cpu] + 3e7)
      expect(coarse.total).to be_within(4e8).of(fine.total)
    end
  end

  it "give a block none of the time from before it" do
    run_recording(<<~RUBY, env: { "DD_PROFILING_SAMPLE_INTERVAL_MS" => 1000 })
      samples = Collector.stats[:cpu_samples]
      burn(0.01) while Collector.stats[:cpu_samples] == samples
      burn(0.5)
      DatadogProfiling.profile(interval_ms: 10, output: ARGV[0]) { burn(0.3) }
    RUBY

    expect(block.samples.total).to be_within(1e8).of(3e8)
  end

  it "lose no time where one keeps fewer samples than are taken" do
    run = run_recording(<<~RUBY)
      Lab.switch(:empty_handler, true) || Lab.sample(1)
      DatadogProfiling.profile(interval_ms: 100, output: ARGV[0]) { 95.times { Lab.sample(10_000_000) } }
    RUBY

    expect(fired(block.samples).tally).to eq(100_000_000 => 9, 50_000_000 => 1)
    expect(fired(run.samples).count(10_000_000)).to eq(95)
  end

  { thread: [1, 2, 3], request: [1, 3, 4, 5] }.each do |scope, weights|
    it "keep only the samples of one #{scope} if that is their filter" do
      run = run_recording(<<~RUBY)
        Lab.switch(:empty_handler, true) || Lab.sample(1_000_000)
        request = Context.begin_request("Shop#show")
        record(:#{scope}) do
          Lab.sample(1)
          Context.begin_request("InlineJob").then { |job| Lab.sample(2) || job.finish }
          Lab.sample(3)
          Thread.new { Lab.sample(4) || request.join || Lab.sample(5) }.join
        end
        request.finish
      RUBY

      expect(fired(block.samples)).to eq(weights)
      expect(fired(run.samples)).to end_with(1, 2, 3, 4, 5)
    end
  end

  it "begin with their request, and count its queries so far" do
    run = run_recording(<<~RUBY)
      user = Native.join(DatadogProfiling.const_get(:Settings).new.sampling)
      request = Context.begin_request("Shop#show")
      sleep 0.05
      Native.record_request(user, {})
      2.times { DatadogProfiling.operation("query", "SELECT 1") { DatadogProfiling.operation("host", "db") { nil } } }
      report(queries: Native.captured_queries(user))
      request.finish
      File.binwrite(ARGV[0], Native.captured_request(user))
    RUBY

    expect(run.json[:queries]).to match [2, be_positive]
    expect(block.metadata[:slowest_requests]).to match [include(endpoint: "Shop#show", start_ns: block.time_nanos)]
  end

  # The search reads the VM through a pipe, and cannot succeed beside another allocation hook.
  it "do not each search the VM again", if: SamplingHelpers.allocation_hook? && File.exist?("/proc/thread-self/io") do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_ENABLED" => nil })
      require "objspace"
      def writes = File.read("/proc/thread-self/io")[/syscw: (\\d+)/, 1].to_i
      def writes_of = writes.then { |before| yield.then { writes - before } }
      ObjectSpace.trace_object_allocations_start
      report(start: writes_of { Collector.start }, block: writes_of { DatadogProfiling.profile { nil } })
    RUBY

    expect(run.json[:block]).to be < run.json[:start] / 10
  end
end
