# frozen_string_literal: true

require_relative "platform"

# The including group sets @runs to what Platform#visit returned.
RSpec.shared_context "with a visit" do
  attr_reader :runs

  let(:application) { runs.fetch(:application).tap { |run| raise "failed: #{run.inspect}" unless run.status.success? } }
  let(:facts) { application.json }
  # Those of the first process, and not of its fork.
  let(:profiles) { application.profiles.group_by { _1.metadata.dig(:process, :pid) }.values.first }
  let(:samples) { Pprof::Samples.new(profiles.flat_map { _1.samples.to_a }) }

  def under(method) = samples.under("Object##{method}")

  def commonest(samples, label) = samples.by_label(label, "wall-time").max_by(&:last)&.first
end

RSpec.shared_examples "waits with stacks" do
  it "times the waits of a thread that is older than the profiler, and of a younger one" do
    expect(under(:nap).by_label("thread id", "wall-time").values).to match([be_within(4e8).of(1e9)] * 2)
  end
end

RSpec.shared_examples "waits without stacks" do
  it "times the wait of a thread, wherever it was" do
    expect(samples.labelled("thread name" => "holder").total("wall-time")).to be_within(4e8).of(1e9)
  end
end

RSpec.shared_examples "a platform" do |programs|
  it "puts CPU time on the methods that used it" do
    expect(%i[heavy light].to_h { [_1, under(_1).total] })
      .to match(facts[:times].slice(:heavy, :light).transform_values { be_within(20).percent_of(_1) })
    expect(facts[:stats]).to include(failures: [])
  end

  it "goes on in a fork" do
    of_fork = application.profiles.last

    expect(of_fork.metadata.dig(:process, :pid)).not_to eq(profiles.first.metadata.dig(:process, :pid))
    expect(of_fork.samples.under("Object#light").total).to be_within(30).percent_of(facts[:times][:in_fork])
  end

  programs.each do |name|
    it "leaves #{name} unharmed" do
      child = runs.fetch(name)
      skip child.stdout[/.+/] || "this Ruby lacks what it needs" if child.status.exitstatus == Stress::SKIPPED

      expect(child.status).to be_success, child.inspect
      expect(child.warnings).not_to include(/internal error|could not/)
      expect(child.samples.total("wall-time")).to be_positive
    end
  end
end

RSpec.shared_examples "the fast path" do |mode|
  it_behaves_like "waits with stacks"

  it "is taken, without a word" do
    expect(facts[:stats]).to include(mode:, frames_reused: be_positive)
    expect(facts[:stats][:notes].grep(/self-check|fallback/) + application.warnings).to be_empty
  end

  it "has the C functions beneath a method, and nothing of the interpreter" do
    work = under(:in_c).at_leaf("inner")

    expect(work.total).to be_within(25).percent_of(facts[:times][:in_c])
    expect(work.max_by { _1.values["cpu-time"] }.names)
      .to start_with("inner", "outer", "outer", "outer", "c_work", /#c_work\z/, "Object#in_c")
  end

  it "sees a C call that blocks with the GVL, and does not interrupt it" do
    expect(under(:stall).labelled("state" => "holding gvl").total("wall-time")).to be_within(25).percent_of(1e9)
  end

  it "names the holder of a lock and the peer of a driver" do
    expect([commonest(under(:contend), "lock holder"), commonest(under(:query), "peer")])
      .to eq(["holder", facts[:peer]])
  end

  it "counts the bytes of Ruby and of C, and finds what keeps them" do
    last = profiles.select { _1.samples.under("Object#giants").total("heap-live-size").positive? }.last.samples

    expect(under(:giants).total("alloc-size")).to be_within(5).percent_of(2e7)
    expect(last.under("Object#giants").by_label("retainer", "heap-live-size"))
      .to include("KEPT" => be_within(5).percent_of(2e7))
    expect(last.under("Object#hoard").total("native-live-size")).to be_within(5).percent_of(3e7)
  end
end
