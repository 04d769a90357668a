# frozen_string_literal: true

require_relative "support/suites"

RSpec.describe "the profile of a whole suite", :once do
  include Suites

  # Every part has at least its own naps, and together they have no more than the run. So none has another's.
  def expect_true_parts(run, elapsed)
    measured = parts(run).reject { |name, _| name.start_with?(" ") }
    expect(parts(run)).to include(naps.transform_values { |seconds| be >= seconds - 0.001 })
    expect(measured.values.sum).to be_within(0.005).of(total(run))
    expect(total(run)).to be <= elapsed + 0.01
  end

  def timed
    start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    [yield, Process.clock_gettime(Process::CLOCK_MONOTONIC) - start]
  end

  let(:factories) { <<~RUBY.tr("\n", ";") }
    require "active_support"
    require "factory_bot"
    Account, User = Struct.new(:plan), Struct.new(:name, :account)
    FactoryBot.define { factory(:account) { plan { Object.send(:nap, "  account: 3 made, 2 of them by factories", 0.1) } } }
    FactoryBot.define { factory(:user) { name { Object.send(:nap, "  user: 2 made", 0.1) }; account } }
  RUBY

  it "divides RSpec's time among boot, hooks, examples and each factory, whatever they do to the clocks" do
    run, elapsed = timed { whole_rspec(<<~RUBY) }
      #{factories}
      nap("boot", 0.2)
      RSpec.configure { |config| config.before(:suite) { nap("before hooks (setup)", 0.2) } }
      RSpec.describe "Shop" do
        before(:all) { nap("before hooks (setup)", 0.3); FactoryBot.build(:user) }
        after(:all) { nap("after hooks (teardown)", 0.1) }
        around { |example| nap("around hooks", 0.1); example.run }
        before { nap("before hooks (setup)", 0.1) }
        after { nap("after hooks (teardown)", 0.05) }
        it("naps") { nap("examples", 0.2); FactoryBot.build(:user) }
        it("opts out", profile: false) { FactoryBot.build(:account) }
        context "when frozen" do
          prepend_after { RSpec::Mocks.space.reset_all }
          it("waits") { nap("examples", 0.1); allow(Process).to receive(:clock_gettime).and_return(0) }
        end
      end
    RUBY
    expect(run.json.dig(:summary, :failure_count)).to eq(0)
    expect_true_parts(run, elapsed)
    each_factory = parts(run).select { |name, _| name.start_with?(" ") }
    expect(each_factory.values.sum).to be_within(0.002).of(parts(run)["factories"])
    expect(run.stderr).to match(/a_spec.rb:6 before\(:context\) of Shop\n +most in a_spec.rb:1 /)
  end

  it "does the same for Minitest, when a test fails in its setup too" do
    run, elapsed = timed { minitest(<<~RUBY, whole: true) }
      #{factories}
      nap("boot", 0.2)
      describe "Shop" do
        before { nap("before hooks (setup)", 0.1); FactoryBot.build(:user); raise "own" if name.end_with?("fails") }
        after { nap("after hooks (teardown)", 0.1) }
        it("naps") { nap("examples", 0.2); FactoryBot.build(:account) }
        it("fails") { nil }
      end
    RUBY
    expect(reports(run).keys).to eq(["fails"])
    expect_true_parts(run, elapsed)
  end

  it "leaves what a factory allocates as it is" do
    source = <<~RUBY
      require "active_support"; require "factory_bot"
      User = Struct.new(:name)
      FactoryBot.define { factory(:user) { name { "Ada" } } }
      describe(User) { it("counts") { _ { FactoryBot.build(:user) }.must_allocate_at_most 0, warm_up: true } }
    RUBY
    plain, profiled = [false, true].map { |whole| Integer(minitest(source, whole:).stdout[/it allocated (\d+)/, 1]) }
    expect(profiled).to eq(plain)
  end

  it "keeps the label of each of more examples than a profile has room for, in a few files" do
    whole_rspec(<<~RUBY)
      RSpec.describe("Many") { 2000.times { |at| it(at.to_s) { DatadogProfiling.operation(:step, "one") {} } } }
    RUBY
    expect(by_example("rspec", "operation-count")).to eq(Array.new(2000) { ["a_spec.rb:2 Many #{_1}", 1] }.to_h)
    expect(profiles("rspec").size).to be_between(3, 4)
  end

  { "exit" => "Report: ", "exit!" => "" }.each do |ending, said|
    it "keeps the profiles when an example calls #{ending}, and takes nothing from its forks" do
      run = whole_rspec(<<~RUBY)
        RSpec.describe "Ends" do
          def step = DatadogProfiling.operation(:step, "one") {}
          it("forks") { step; [fork { step }, fork { exit! }, fork || exit].each { |pid| Process.wait(pid) } }
          it("leaves \\e\\xFF \#{"é" * 200}".force_encoding("UTF-8").scrub) { step; #{ending}(3) }
        end
      RUBY
      expect(by_example("rspec", "operation-count").to_a).to contain_exactly([/forks/, 1], [/leaves  � é+\z/, 1])
      expect([run.status.exitstatus, run.warnings, run.stderr.scan(/^Report: /).join]).to eq([3, [], said])
    end
  end

  it "says once that the folder cannot be written, and fails no example" do
    scratch_file("tmp", "")
    run = whole_rspec("RSpec.describe('A') { it('a') {}; it('b', profile: false) {}; it('c') {} }")
    expect([run.status.exitstatus, run.warnings]).to match([0, [/\AThe profiles of examples are incomplete: /]])
  end

  it "loads no Minitest for RSpec" do
    source = "RSpec.describe('A') { it('is alone') { expect(defined?(Minitest)).to be_nil } }"
    expect(failures(source)).to eq("is alone" => nil)
  end
end
