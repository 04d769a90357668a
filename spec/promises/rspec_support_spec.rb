# frozen_string_literal: true

require_relative "support/inner_suite"

RSpec.describe "the released RSpec support" do
  include InnerSuite

  let(:examples) { <<~RUBY }
    RSpec.describe "Cart" do
      def burn = (t = Process.clock_gettime(3) + 0.1; 100_000.times { [] } while Process.clock_gettime(3) < t)
      it("is tagged", :profile) { burn }
      it("has settings", profile: { service: "cart" }) { burn }
      it("is plain") { burn }
      it("opts out", profile: false) { burn }
    end
  RUBY

  # The service of each profile, by the description in its label `example`.
  def profiled(folder)
    Dir.glob("#{scratch}/#{folder}/*.pprof").map { |path| Pprof.read(path) }.to_h do |profile|
      [profile.samples.by_label("example").keys.join[/Cart (.*)/, 1], profile.metadata.dig(:process, :service)]
    end
  end

  it "profiles tagged examples into tmp/profiles/rspec, beside a report" do
    expect(failures(examples).values).to all(be_nil)
    expect(profiled("tmp/profiles/rspec")).to match("is tagged" => String, "has settings" => "cart")
    expect(File).to exist("#{scratch}/tmp/profiles/rspec/report.html")
  end

  it "profiles all that do not opt out under DD_PROFILING_RSPEC_ENABLED, into profiling_output_dir" do
    failures(%(RSpec.configuration.profiling_output_dir = "elsewhere"\n#{examples}),
             env: { "DD_PROFILING_RSPEC_ENABLED" => "true" })
    expect(profiled("elsewhere").keys).to contain_exactly("is tagged", "has settings", "is plain")
  end

  context "with allocation profiling" do
    before { skip "this Ruby cannot hook allocations safely" unless SamplingHelpers.allocation_hook? }

    it "holds a block to a budget" do
      expect(failures(<<~RUBY).compact.keys).to contain_exactly("over", "over by class", "cold", "no baseline")
        RSpec.describe "Budgets" do
          def three = [[], Object.new]
          it("within") { expect { three }.to allocate_at_most(3) }
          it("over") { expect { three }.to allocate_at_most(2) }
          it("negated") { expect { three }.not_to allocate_at_most(2) }
          it("by class") { expect { three }.to allocate_at_most(2).of(String, Array) }
          it("over by class") { expect { three }.to allocate_at_most(1).of(String, Array) }
          it("warm") { expect { @memo ||= three }.to allocate_at_most(0).after_warm_up }
          it("cold") { expect { @memo ||= three }.to allocate_at_most(0) }
          it("no baseline") { expect { three }.to stay_within_allocation_baseline("three") }
        end
      RUBY
    end

    it "records baselines at allocation_baseline_path" do
      failures(<<~RUBY, env: { "DD_PROFILING_RSPEC_UPDATE_BASELINES" => "true" })
        RSpec.configure { |config| config.allocation_baseline_path = "budgets.json" }
        RSpec.describe("Cart") { it("records") { expect { Object.new }.to stay_within_allocation_baseline("one") } }
      RUBY
      expect(JSON.parse(File.read("#{scratch}/budgets.json"))).to include("baselines" => include("one"))
    end
  end
end
