# frozen_string_literal: true

RSpec.describe "rake types", :once do
  def problems(signatures)
    require_relative "../../rakelib/support/signature_check"
    scratch_file("lib/cart.rb", <<~RUBY)
      class Cart
        attr_reader :total
        def add(item, count = 1, gift: false) = nil
        class << self
          def empty = new
        end
      end
    RUBY
    scratch_file("sig/cart.rbs", "class Cart\n#{signatures.join("\n")}\nend\n")
    SignatureCheck.new(scratch).problems
  end

  it "passes signatures that match" do
    expect(problems(["attr_reader total: Integer", "def add: (String, ?Integer, ?gift: bool) -> nil",
                     "def self.empty: () -> Cart"])).to be_empty
  end

  it "names each method that is missing or has other parameters" do
    expect(problems(["def add: (String, ?gift: bool) -> nil", "def empty: () -> Cart"]))
      .to match [/Cart#total is not declared/, /Cart#add takes 1 required, 1 optional/, /Cart\.empty is not declared/]
  end
end
