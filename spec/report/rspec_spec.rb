# frozen_string_literal: true

RSpec.describe "the RSpec integration" do
  include CommandLine

  let(:command) do
    [RbConfig.ruby, "-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--", "-r", "datadog_profiling/rspec", "-f",
     "json"]
  end

  # The failure message of each example, or nil, by description.
  def results(source, env: {})
    run = run_command(*command, scratch_file("a_spec.rb", source), env:, chdir: scratch, check: false)
    examples = run.json[:examples]
    raise run.inspect if examples.empty?

    examples.to_h { |example| [example[:description], example.dig(:exception, :message)] }
  end

  def cart(*lines) = scratch_file("cart.rb", "class Cart\n  def fill\n#{lines.join("\n")}\n  end\nend\n")

  describe "profiling examples" do
    before do
      scratch_file("a_spec.rb", <<~RUBY)
        def burn(seconds) = (t = Process.clock_gettime(2) + seconds; 100000.times {} while Process.clock_gettime(2) < t)
        RSpec.describe "Worker \#{ENV["TEST_ENV_NUMBER"]}" do
          it("burns", :profile) { burn(0.2) }
          it("sleeps") { DatadogProfiling.operation(:host, "pay:443") { sleep 0.1 } }
          it("hides", profile: false) { burn(0.05) }
        end
      RUBY
    end

    def labelled = cli_json("top", "tmp/profiles/rspec", "-t", "wall", "-b", "label:example")[:rows].map { _1[:name] }

    it "profiles the tagged ones, names the slowest, and forgets the previous run" do
      all = run_command(*command, "a_spec.rb", chdir: scratch, env: { "DD_PROFILING_RSPEC_ENABLED" => "true" })
      expect(all.stderr).to match(/^Findings:$.*another service: a_spec.rb:4 Worker  sleeps [^\n]*\n +a_spec.rb:4 /m)
      expect(labelled).to include("a_spec.rb:3 Worker  burns", "a_spec.rb:4 Worker  sleeps")

      run = run_command(*command, "a_spec.rb", chdir: scratch)
      expect(labelled.grep(/Worker/)).to eq(["a_spec.rb:3 Worker  burns"])
      expect(run.stderr).to match(/0\.2\d\d s CPU  a_spec.rb:3 Worker  burns\n +most in a_spec.rb:1 /)
      expect(File.read(run.stderr[/^Report: (.*)/, 1],
                       encoding: "UTF-8")).to include('"noun":"example"', "Worker  burns")
      expect([run.json.dig(:summary, :failure_count), run.profile_paths]).to eq([0, []])
    end

    it "joins the workers of a parallel run" do
      workers = [1, 2].map do |number|
        env = { "DD_PROFILING_RSPEC_ENABLED" => " Yes\r", "TEST_ENV_NUMBER" => number }
        RubyProcess.new([*command, "a_spec.rb"], env:, chdir: scratch)
      end
      titles = ["Worker 1 burns", "Worker 2 burns", "Worker 1 sleeps", "Worker 2 sleeps"]
      expect(workers.map { |worker| worker.wait.stderr }).to include(include(*titles))
      expect(File.read("#{scratch}/tmp/profiles/rspec/report.html", encoding: "UTF-8")).to include(*titles)
      expect(labelled.grep(/hides/)).to be_empty
    end
  end

  describe "the matchers" do
    before { skip "this Ruby cannot hook allocations safely" if RUBY_VERSION.match?(/\A3\.2\.[0-2]\z/) }

    it "counts exactly, on a first call and beside a busy thread" do
      cart("[]", "@a = [1]", "@b = [String.new, Object.new]")
      expect(results(<<~RUBY, env: { "DD_PROFILING_ENABLED" => "true" })).to match(
        require "./cart"
        cart = Cart.new
        Thread.new { loop { Object.new; sleep 0.001 } }
        RSpec.describe Cart do
          it("first") { expect { cart.fill; sleep 0.02 }.to allocate_at_most(4) }
          it("nested", :profile) { expect { 100.times { cart.fill } }.to allocate_at_most(400) }
          it("over") { expect { 100.times { cart.fill } }.to allocate_at_most(399) }
          it("class") { expect { cart.fill }.to allocate_at_most(1).of(Array) }
          it("nothing") { expect { 1 + 1 }.to allocate_at_most(0) }
          it("warm") { expect { @memo ||= Object.new }.to allocate_at_most(0).after_warm_up }
          it("raises") { expect { raise "own" }.to allocate_at_most(0) }
        end
      RUBY
        "first" => nil, "nested" => nil, "nothing" => nil, "warm" => nil, "raises" => "own",
        "over" => /at most 399 objects, but it allocated 400:\n +300  cart.rb:5 Cart#fill\n +100  cart.rb:4 /,
        "class" => /at most 1 Array object, but it allocated 2:/
      )
    end

    it "counts bytes as Ruby does, with growth at the line that causes it" do
      cart('@text = "t" * 1_000_000', "@text << @text", "Object.new")
      expect(results(<<~RUBY)).to match(
        require "./cart"
        require "objspace"
        cart = Cart.new
        RSpec.describe Cart do
          it("nothing") { expect { 1 + 1 }.to allocate_at_most(0).bytes }
          size = 100 * (ObjectSpace.memsize_of("t" * 10_000) + ObjectSpace.memsize_of(+"t"))
          it("within") { expect { 100.times { "t" * 10_000 } }.to allocate_at_most(size).bytes.after_warm_up }
          it("just over") { expect { 100.times { "t" * 10_000 } }.not_to allocate_at_most(size - 1).bytes.after_warm_up }
          it("over") { expect { cart.fill }.to allocate_at_most(1_000_000).bytes.after_warm_up }
          it("class") { expect { cart.fill }.to allocate_at_most(1).bytes.of(String) }
        end
      RUBY
        "nothing" => nil, "within" => nil, "just over" => nil, "class" => /bytes cannot be counted by class/,
        "over" => /at most 1000000 bytes(?=.* 100\d{4}  cart.rb:3 )(?=.* (100|99)\d{4}  cart.rb:4 )/m
      )
    end

    describe "with a baseline" do
      let(:stored) { File.join(scratch, "spec/allocation_baselines.json") }

      def check(chain = "", env: {})
        results(<<~RUBY, env:).fetch("fills")
          require "./cart"
          cart = Cart.new
          RSpec.describe(Cart) { it("fills") { expect { cart.fill }.to stay_within_allocation_baseline("cart")#{chain} } }
        RUBY
      end

      it "records only when asked, and is not changed by moving code" do
        cart("@a = [1]", "@b = [[1]]")
        expect(check).to include("has none for ruby", "DD_PROFILING_RSPEC_UPDATE_BASELINES=true")
        expect(check(env: { "DD_PROFILING_RSPEC_UPDATE_BASELINES" => "1" })).to be_nil
        cart("", "@a = [1]", "", "@b = [[1]]")
        expect { check(env: { "DD_PROFILING_RSPEC_UPDATE_BASELINES" => "1" }) }.not_to(change { File.read(stored) })
      end

      it "reads format 1, and names the line that grew and not those that it moved" do
        scratch_file("spec/allocation_baselines.json", File.read(fixture("baselines-format-1.json")))
        cart("@a = [1]", "@b = [[1]]")
        expect(check).to be_nil
        cart("@new = [[[1]]]", "@a = [1]", "@b = [[1]]")
        expect(check).to match(/of 3 objects, but it allocated 6:\n  now 3, method \+3 +cart.rb:3 Cart#fill\nBy class/)
        expect(check(".plus_percent(100)")).to be_nil
      end
    end
  end
end
