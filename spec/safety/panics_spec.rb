# frozen_string_literal: true

RSpec.describe "A panic" do
  # For each part: what its message calls it, and what shows that it works.
  parts = {
    cpu: ["CPU profiling", ->(samples) { samples.under("Object#spin").labelled("event" => nil).total > 2e7 }],
    wall: ["wall-time profiling", ->(samples) { samples.under("Object#nap").labelled("state" => "sleeping").any? }],
    gc: ["GC profiling", ->(samples) { samples.labelled("gc type" => "major").under("Object#collect").any? }],
    allocations: ["allocation profiling", lambda { |samples|
                                            samples.under("Object#keep").total("alloc-samples").positive?
                                          }],
    heap: ["heap profiling", ->(samples) { samples.under("Object#keep").total("heap-live-samples").positive? }],
    labels: ["labelling", ->(samples) { samples.labelled("step" => "after").any? }]
  }
  parts = parts.except(:allocations, :heap) unless Stress::ALLOCATIONS

  # The first `work` sets the fault off, and the profile of the second shows what is left.
  source = Stress::PRELUDE + <<~RUBY
    def nap = sleep(0.1)
    def keep = $kept = Array.new(1_000_000) { Object.new }
    def collect = GC.start
    def work(step) = DatadogProfiling.with_labels(step:) { [spin(0.1), nap, keep, collect].size }

    lab.panic_in(ARGV[0].to_sym)
    results = [work("before")]
    Collector.flush
    results << work("after")
    Collector.flush
    puts JSON.generate(results:, **Collector.stats)
  RUBY

  { "" => {}, " in the fallback" => { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => false } }.each do |mode, env|
    (env.empty? ? parts : parts.slice(:cpu, :wall)).each do |part, (name, _)|
      it "in #{name}#{mode} switches off that alone, is said once and shows in the stats" do
        child = run_profiled(source, args: [part.to_s],
                                     env: { **Stress::STEADY, "DD_PROFILING_UPLOAD_PERIOD" => 600, **env })
        message = "#{name} is off after an internal error: a planted fault"
        expect(child.json).to include(results: [4, 4], running: true, failures: [message])
        expect(child.stderr.lines.size).to eq(child.warnings.size)
        expect(Stress.messages(child)).to eq([message])

        samples = child.profiles.fetch(1).samples
        lost = parts.reject { |_, (_, works)| works.call(samples) }.keys
        expect(lost).to eq(part == :allocations ? %i[allocations heap] : [part])
      end
    end
  end
end
