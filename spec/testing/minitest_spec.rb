# frozen_string_literal: true

require_relative "support/suites"

RSpec.describe "the Minitest integration" do
  include Suites

  it "profiles each test once under its own label, in threads too, and loads no RSpec" do
    run = minitest(<<~RUBY, whole: true)
      class SerialTest < Minitest::Test
        def test_burns = burn(0.2)
      end
      class HiddenTest < Minitest::Test
        def profiling_options = false
        def test_hides = burn(0.05)
      end
      class ThreadedTest < Minitest::Test
        parallelize_me!
        def profiling_options = name == "test_own" ? { service: "own" } : super
        def test_one = burn(0.2)
        def test_own = burn(0.2)
      end
      describe("Spec") { it("is alone") { burn(0.2) || refute(defined?(RSpec) || defined?(Stopwatch)) } }
      # As minitest-reporters does.
      Minitest::Test.class_eval { alias_method :plain_run, :run; def run = plain_run }
    RUBY
    titles = ["a_test.rb:3 SerialTest#test_burns", "a_test.rb:12 ThreadedTest#test_one",
              "a_test.rb:13 ThreadedTest#test_own", "a_test.rb:15 Spec#test_0001_is alone"]
    expect([run.status.exitstatus, run.warnings]).to eq([0, []])
    expect(by_example("minitest", "cpu-time")).to match(titles.to_h { [_1, be_between(1e8, 3e8)] })
    expect(profiles("minitest").map { _1.metadata.dig(:process, :service) }).to include("own").once
    titles.each { expect(run.stderr).to match(/0\.2\d\d s CPU  #{_1}\n +most in a_test.rb:1 /) }
    expect(run.stderr.scan(/^Report: (.*)/)).to eq([["#{scratch}/tmp/profiles/minitest/report.html"]])
  end

  it "profiles only the tests that ask, without the variable", :once do
    run = minitest(<<~RUBY)
      Minitest.profiling_output_dir = "tmp/profiles/other"
      describe("Plain") { it("burns") { burn(0.05) } }
      describe("Chosen") { def profiling_options = true; it("burns") { burn(0.05) } }
    RUBY
    expect(by_example("other", "cpu-time").keys).to eq(["a_test.rb:4 Chosen#test_0001_burns"])
    expect(run.stderr).to start_with("\nSlowest profiled examples:")
  end

  RailsStacks::VERSIONS.each do |version|
    it "sums up the forked workers of Rails #{version}, with their fixtures and setup", :once do
      copy_fixture("blog.rb")
      scratch_file("fixtures/authors.yml", "ada:\n  name: <%= nap(:fixtures, 0.1) %>\n")
      run = minitest(<<~RUBY, whole: true, on: stack(version), env: { "PARALLEL_WORKERS" => 2 })
        %w[logger active_record active_support/test_case].each { require _1 }
        ActiveSupport::TestCase.parallelize(workers: 2)
        class PostTest < ActiveSupport::TestCase
          include ActiveRecord::TestFixtures
          respond_to?(:fixture_paths=) ? self.fixture_paths = ["fixtures"] : self.fixture_path = "fixtures"
          fixtures :authors
          parallelize_setup { require "./blog" }
          # Each test waits for the other, so that each worker gets one.
          setup { File.write("\#{name}.began", ""); nap(:setup, 0.05) until Dir["*.began"].size == 2; nap(:setup, 0.1) }
          test("planted") { nap(:examples, 0.1); assert_no_n_plus_one { Post.all.map(&:author) } }
          test("burns") { nap(:examples, 0.1); burn(0.1); pass }
        end
      RUBY
      expect(reports(run)).to match("planted" => /3 times: SELECT "authors"/)
      expect(profiles("minitest").map { _1.metadata.dig(:process, :pid) }.uniq - [run.pid]).to have_attributes(size: 2)
      expect(run.stderr.scan(/^Where the time went: [\d.]+ s(.*)/)).to eq([[", added over 2 workers"]])
      expect(parts(run)).to include("boot", "fixtures" => be >= naps["fixtures"] - 0.001,
                                            "before hooks (setup)" => be >= naps["setup"] - 0.001,
                                            "examples" => be >= naps["examples"] + 0.099)
      expect(by_example("minitest", "wall-time").keys).to contain_exactly(/:11 PostTest#test_planted/, /:12 .*burns/)
    end
  end

  context "with allocation profiling" do
    before { skip "this Ruby cannot hook allocations safely" unless SamplingHelpers.allocation_hook? }

    it "holds a block to a budget, while other tests do the same" do
      expect(reports(minitest(<<~RUBY))).to match(
        def three = [[], Object.new]
        class BudgetTest < Minitest::Test
          parallelize_me!
          TURNS = Array.new(2) { Queue.new }
          def meet(own) = (TURNS[1 - own] << true) && TURNS[own].pop
          def test_beside_few = assert_allocates_at_most(2) { meet(0) && three && meet(0) }
          def test_beside_many = assert_allocates_at_most(29) { meet(1) && 10.times { three } && meet(1) }
        end
        describe "Budgets" do
          it("within") { _ { three }.must_allocate_at_most 3 }
          it("by class") { _ { three }.must_allocate_at_most 1, of: [String, Array] }
          it("warm") { _ { @memo ||= three }.must_allocate_at_most 0, warm_up: true }
          it("bytes") { _ { "t" * 10_000 }.must_allocate_at_most 10_000, bytes: true }
        end
      RUBY
        "beside_few" => /at most 2 objects, but it allocated 3:\n +3  a_test.rb:2 Object#three/,
        "beside_many" => /but it allocated 30:/, "by class" => /1 String or Array object, but it allocated 2:/,
        "bytes" => /at most 10000 bytes/
      )
    end

    it "reads the baselines that RSpec reads, and records only when asked", :once do
      scratch_file("cart.rb", "class Cart\n  def fill\n    @a = [1]\n    @b = [[1]]\n  end\nend\n")
      stored = File.read("#{CommandLine::FIXTURES}/baselines-format-1.json")
      path = scratch_file("test/allocation_baselines.json", stored)
      source = <<~RUBY
        require "./cart"
        cart = Cart.new
        describe Cart do
          it("same") { assert_within_allocation_baseline("cart") { cart.fill } }
          it("new") { _ { cart.fill }.must_stay_within_allocation_baseline "new" }
          it("more") { assert_within_allocation_baseline("cart") { 2.times { cart.fill } } }
          it("allowed") { assert_within_allocation_baseline("cart", plus_percent: 100) { 2.times { cart.fill } } }
        end
      RUBY
      expect(reports(minitest(source))).to match("new" => /DD_PROFILING_MINITEST_UPDATE_BASELINES=true to record/,
                                                 "more" => /of 3 objects, but it allocated 6:\n.*cart.rb:4 Cart#fill/)
      minitest(source, "-n", "/new/", env: { "DD_PROFILING_MINITEST_UPDATE_BASELINES" => "yes" })
      expect(JSON.parse(File.read(path)).dig("baselines", "new").values)
        .to eq([{ "methods" => { "cart.rb Cart#fill" => [1, 2] } }])
    end
  end
end
