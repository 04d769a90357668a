# frozen_string_literal: true

require_relative "support/additions"
require_relative "support/inner_suite"
require_relative "support/release"

Release.all.each do |release|
  RSpec.describe "the allocation baselines that #{release.name} stored" do
    include Additions
    include InnerSuite

    let(:stored) { release.json("allocation_baselines.json") }
    let!(:path) { scratch_file("spec/allocation_baselines.json", release.read("allocation_baselines.json")) }

    before do
      ruby = "ruby #{RUBY_VERSION[/\A\d+\.\d+/]}"
      skip "the release stored none for #{ruby}" unless stored.dig(:baselines, :cart, ruby.to_sym)
      scratch_file("cart.rb", release.read("app/cart.rb"))
    end

    it "pass the code that they were recorded from, and fail one more object" do
      results = failures(<<~RUBY)
        #{release.read("app/baselines.rb")}
        RSpec.describe "Growth" do
          cart = Cart.new
          def baseline(name) = stay_within_allocation_baseline(name).after_warm_up
          it("fewer") { expect { cart.fill(7) }.to baseline("cart") }
          it("more") { expect { cart.fill(9) }.to baseline("cart") }
          it("allowed") { expect { cart.fill(9) }.to baseline("cart").plus_percent(10) }
          it("too many") { expect { cart.fill(10) }.to baseline("cart").plus_percent(10) }
          it("arrays") { expect { 2.times { cart.fill(0) } }.to baseline("arrays of a café's cart").of(Array) }
          it("something") { expect { cart.fill(0) }.to baseline("nothing") }
        end
      RUBY
      expect(results).to match("stays within its baselines" => nil, "fewer" => nil, "allowed" => nil,
                               "more" => include("10", "11", "cart.rb:7"), "too many" => include("10", "12"),
                               "arrays" => include("cart.rb:6"), "something" => include("cart.rb:6"))
      expect(results["more"]).not_to include("cart.rb:6")
      expect(File.read(path, encoding: "UTF-8")).to eq(release.read("allocation_baselines.json"))
    end

    it "stay whole when they are recorded again beside a new one" do
      results = failures(<<~RUBY, env: { "DD_PROFILING_RSPEC_UPDATE_BASELINES" => "true" })
        #{release.read("app/baselines.rb")}
        RSpec.describe("New") { it("records") { expect { Cart.new }.to stay_within_allocation_baseline("new") } }
      RUBY
      updated = JSON.parse(File.read(path, encoding: "UTF-8"), symbolize_names: true)
      expect(results.values).to eq([nil, nil])
      expect(breaks(stored, updated)).to eq([])
      expect(updated[:baselines]).to include(:new)
    end
  end
end
