# frozen_string_literal: true

RSpec.describe "Exceptions" do
  let(:env) { { "DD_PROFILING_EXCEPTION_ENABLED" => "true" } }

  def counts(samples) = samples.by_label("exception type", "exception-samples")

  SamplingHelpers::MODES.values_at("by default", "with public calls only").each do |mode|
    it "count once each, by class and raising line, and leave no message, with #{mode}" do
      run = run_sampled(<<~RUBY, env: { **env, **mode })
        def parse = (Integer("a secret") rescue nil)
        def fail_deep = raise(KeyError, "a secret")
        def pass_on = begin; fail_deep; rescue KeyError; raise; end
        def wrap = begin; pass_on; rescue KeyError; raise IOError; end
        30.times { parse }
        20.times { wrap rescue nil }
      RUBY
      raised = run.samples.select { _1.values["exception-samples"].positive? }

      expect(counts(raised.under(/\AObject#(parse|wrap)/)))
        .to eq("ArgumentError" => 30, "KeyError" => 20, "IOError" => 20)
      expect(raised.labelled("exception type" => "KeyError").under("Object#wrap").map { _1.leaf.line }.uniq).to eq([2])
      expect(run.profiles.flat_map(&:strings)).not_to include(/secret/)
    end
  end

  it "add up to their number in a flood, though one object is raised again and again" do
    run = run_sampled(<<~RUBY, env:)
      STOP = StopIteration.new
      def often = 3.times { raise STOP rescue nil }
      def seldom = ({}.fetch(:missing) rescue nil)
      Collector.flush
      100_000.times { often && seldom }
      Collector.stop
    RUBY

    expect(counts(run.samples).values_at("StopIteration", "KeyError"))
      .to match([be_within(15).percent_of(300_000), be_within(45).percent_of(100_000)])
    expect(run.profiles.last.samples.total("exception-samples")).to be_within(5).of(400_000)
  end

  it "are left out unless they are asked for, and the command line says how" do
    run = run_sampled("raise rescue burn(0.02)")
    top = run_command(RbConfig.ruby, "#{RubyProcess::ROOT}/exe/datadog-profiling", "top", run.output_dir,
                      "--type", "exceptions", check: false)

    expect(run.profiles.first.sample_types).not_to include("exception-samples")
    expect(top.stderr).to include("DD_PROFILING_EXCEPTION_ENABLED=true")
  end
end
