# frozen_string_literal: true

# Each hand-fired sample has a weight of its own, by which the example finds it.
RSpec.describe "the context of samples" do
  def labels_by_weight(run, *keys)
    fired = run.samples.at_leaf(/Lab.sample/).select { |sample| sample.values["cpu-time"] < 1_000_000 }
    fired.to_h { |sample| [sample.values["cpu-time"], sample.labels.slice(*keys)] }
  end

  def run_by_hand(source, **options)
    run_sampled(<<~RUBY, **options)
      Lab.switch(:empty_handler, true) || Lab.sample(1_000_000)
      def with_labels(...) = DatadogProfiling.with_labels(...)
      #{source}
    RUBY
  end

  it "has labels that nest, and that are restored after an exception" do
    run = run_by_hand(<<~RUBY)
      with_labels(tenant: "a", plan: :free) do
        with_labels({ "tenant" => 7 }, plan: nil) { Lab.sample(1) }
        with_labels(tenant: "b") { raise IOError } rescue Lab.sample(2)
      end
      Lab.sample(3)
    RUBY

    expect(labels_by_weight(run, "tenant", "plan"))
      .to eq(1 => { "tenant" => "7" }, 2 => { "tenant" => "a", "plan" => "free" }, 3 => {})
  end

  it "sets and unsets a label with no allocation, in Ruby or in Rust" do
    few, many = [100, 100_000].map do |count|
      run = run_by_hand(<<~RUBY, env: { "LD_PRELOAD" => Stress.library("malloc_count") }, flags: [])
        def labelled(value) = Context.label_mark.then { |mark| Context.set_label(:row, value) || Context.restore_labels(mark) }
        values = ["SELECT 1", :shop, 12, nil]
        objects = [4, #{count}].map do |times|
          before = GC.stat(:total_allocated_objects)
          times.times { |turn| labelled(values[turn % 4]) }
          GC.stat(:total_allocated_objects) - before
        end
        report(objects: objects.last)
      RUBY
      run.stdout.lines.map { |line| JSON.parse(line, symbolize_names: true) }.reduce(:merge)
    end

    expect(many).to match(objects: 0, mallocs: be_within(1_000).of(few[:mallocs]).and(be_positive))
  end

  it "follows fibers, which inherit from the one that starts them" do
    run = run_by_hand(<<~RUBY)
      own = Fiber.new { with_labels(job: "own") { Fiber.yield || Lab.sample(1) } }.tap(&:resume)
      Lab.sample(2)
      child = with_labels(job: "root") do
        own.resume
        Lab.sample(3)
        Thread.new { Lab.sample(4) }.join
        Fiber.new { Lab.sample(5) || Fiber.yield || Lab.sample(6) }.tap(&:resume)
      end
      child.resume
      Lab.sample(7)
      report(visible: Thread.current.keys + Fiber.current.instance_variables)
    RUBY

    expect(labels_by_weight(run, "job").transform_values { |labels| labels["job"] })
      .to eq(1 => "own", 2 => nil, 3 => "root", 4 => nil, 5 => "root", 6 => "root", 7 => nil)
    expect(run.json).to eq(visible: [])
  end

  it "outlasts a restart and a fork inside the block, but not the block" do
    run = run_by_hand(<<~RUBY)
      with_labels(job: "a") do
        Collector.stop && Collector.start && Lab.sample(1)
        Process.wait(fork { Lab.sample(2) })
        Collector.stop
      end
      Collector.start && Lab.sample(3)
    RUBY

    expect(labels_by_weight(run, "job")).to eq(1 => { "job" => "a" }, 2 => { "job" => "a" }, 3 => {})
  end

  it "runs the block whatever the labels are" do
    run = run_by_hand(<<~'RUBY')
      with_labels("state" => "mine", "" => "x", long: "é" * 1_000, raw: "\xFF".b) { Lab.sample(1) }
      with_labels(odd: BasicObject.new) { Lab.sample(2) }
      with_labels(:no_hash) { Lab.sample(3) }
    RUBY

    expect(labels_by_weight(run, "state", "long", "raw"))
      .to match(1 => { "state" => "had cpu", "long" => "é" * 128, "raw" => "\uFFFD" }, 2 => anything, 3 => anything)
    expect(run.warnings).to contain_exactly(/ignores "state"/, /needs keys and values that become text/, /needs a hash/)
  end

  it "marks the values of a label, and the endpoints, beyond the first thousand" do
    run = run_by_hand(<<~'RUBY')
      1_200.times do |number|
        request = Context.begin_request("Page#{number}")
        with_labels(user: number) { Lab.sample(1) }
        request.finish
      end
    RUBY
    fired = run.samples.at_leaf(/Lab.sample/).select { |sample| sample.values["cpu-time"] == 1 }

    expect([fired.by_label("user"), fired.by_label("trace endpoint")])
      .to all(include("(other)" => 200).and(have_attributes(size: 1_001)))
    expect(run.profiles.first.metadata[:endpoints]).to include(include(name: "(other)", count: 200))
  end

  it "has the last name of a request on all its samples, even from an earlier period" do
    run = run_by_hand(<<~RUBY)
      request = Context.begin_request
      Lab.sample(1)
      Collector.flush
      request.name = "First#show"
      Context.begin_request("InlineJob").then { |job| Lab.sample(2) || job.finish }
      Lab.sample(3)
      request.name = "Last#show"
      request.finish
      Lab.sample(4)
    RUBY

    expect(labels_by_weight(run, "trace endpoint").transform_values { |labels| labels["trace endpoint"] })
      .to eq(1 => "Last#show", 2 => "InlineJob", 3 => "Last#show", 4 => nil)
  end

  it "counts requests, and splits the time of each between the fibers of a thread" do
    run = run_sampled(<<~RUBY)
      def serve(name) = Context.begin_request(name).then { |request| yield.tap { request.finish } }
      3.times { serve("Quick#show") { nil } }
      slow = Fiber.new { serve("Slow#show") { burn(0.1) || Fiber.yield || GC.start || sleep(0.2) } }.tap(&:resume)
      serve("Between#show") { burn(0.3) }
      slow.resume
    RUBY
    metadata = run.profiles.first.metadata

    expect(metadata[:endpoints].to_h { _1.values_at(:name, :count) })
      .to eq("Between#show" => 1, "Quick#show" => 3, "Slow#show" => 1)
    expect(metadata[:slowest_requests].first).to include(
      endpoint: "Slow#show", time: include(cpu_ns: be_within(2e7).of(1e8), gc_ns: be_positive, other_wait_ns: be >= 5e8)
    )
  end

  it "has no endpoints when they are switched off" do
    run = run_by_hand("report(request: Context.begin_request('A#b'))",
                      env: { "DD_PROFILING_ENDPOINT_COLLECTION_ENABLED" => "false" })

    expect(run.json).to eq(request: nil)
  end

  it "has the span's IDs as the bits of unsigned numbers" do
    run = run_by_hand(<<~RUBY)
      Context.span(2**64 - 1, 5, 2**127 + 10) || Lab.sample(1)
      Context.span(nil, nil, nil) || Lab.sample(2)
    RUBY

    expect(labels_by_weight(run, "span id", "local root span id", "trace id"))
      .to eq(1 => { "span id" => -1, "local root span id" => 5, "trace id" => "8#{"0" * 30}a" }, 2 => {})
  end
end
