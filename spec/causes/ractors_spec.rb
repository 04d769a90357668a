# frozen_string_literal: true

RSpec.describe "Ractors", if: RUBY_VERSION >= "3.3" do
  let(:prelude) { <<~RUBY }
    Warning[:experimental] = false
    def result(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take
    def count(left) = (left -= 1 while left > 0)
    def work = Array.new(60) { cpu_of { count(rand(1_000_000)) }.tap { sleep 0.001 } }.sum
    def nap = sleep(0.3)
  RUBY

  # Before 4.0, a thread that ends in a Ractor can hang Ruby, unprofiled too.
  it "stay on the fast path, each with its own CPU time, waits and label" do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_SAMPLE_INTERVAL_MS" => 4 })
      #{prelude}
      ractors = [Ractor.new(name: "parser") { (RUBY_VERSION >= "4" ? Thread.new { nap }.join : nap) && work }, Ractor.new { work }]
      report(spent: [work, *ractors.map { result(_1) }], mode: Collector.stats[:mode])
    RUBY

    expect(run.json[:mode]).to eq(fast_mode)
    expect(run.samples.under("Object#work").by_label("ractor"))
      .to match(["main", "parser", "#3"].zip(run.json[:spent].map { be_within((0.3 * _1) + 3e7).of(_1) }).to_h)
    expect(run.samples.under("Object#nap").labelled("state" => "sleeping").by_label("ractor", "wall-time"))
      .to match("parser" => be >= 2.9e8)
  end

  it "have their unfinished waits in a period, under names that are newer than they are" do
    run = run_sampled(<<~RUBY)
      #{prelude}
      ractor = Ractor.new { Ractor.receive && Object.new.public_send("later_%d" % 1) }
      sleep 0.05
      Object.define_method("later_%d" % 1, &Ractor.make_shareable(nil.instance_eval { proc { sleep } }))
      ractor.send(true) && sleep(0.2)
      Collector.stop
      exit!(0)
    RUBY

    expect(run.samples.under("Object#later_1").labelled("ractor" => "#2").total("wall-time")).to be > 1e8
  end
end
