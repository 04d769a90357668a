# frozen_string_literal: true

RSpec.describe "datadog-profiling source", :once do
  include CommandLine

  let(:program) do
    <<~RUBY
      class Order
        def idle = 1

        def paid?
          2.times do
            sleep 0.05
          end
        rescue IOError
          false
        end

        def later
          delay = 0.03
          -> { sleep delay }
        end
      end
      #{"idle = 1\n" * 100}Order.new.then { |order| order.paid? && order.later.call }
    RUBY
  end

  def listed(*arguments) = cli_json("source", "run", *arguments, "--type", "wall").fetch(:methods)

  def numbers(method) = method.fetch(:lines).map { |line| line.fetch(:line) }

  it "shows a real program's methods from `def` to `end`, also after it has moved" do
    scratch_file("shop/order.rb", program)
    cli("exec", "--output", File.join(scratch, "run"), "--", RbConfig.ruby, "shop/order.rb")
    methods = listed("order.rb").to_h { |method| [method[:name], method] }
    expect(methods.slice("<main>", "Order#paid?", "Order#later").transform_values { numbers(_1) })
      .to match("Order#paid?" => [*4..10], "Order#later" => [*12..15], "<main>" => end_with(115, 116, 117))
    expect(numbers(methods["<main>"])).not_to include(60)
    expect(methods["Order#paid?"][:lines].max_by { _1[:self] }).to include(line: 6, text: "      sleep 0.05")

    FileUtils.mkdir(File.join(scratch, "moved"))
    FileUtils.mv(File.join(scratch, "shop"), File.join(scratch, "moved"))
    expect(listed("Order#paid?", "--source-root", "moved").map { _1[:lines] }).to eq([methods["Order#paid?"][:lines]])
  end

  it "prints the costs of a missing file by line number, with one message" do
    writer = ProfileWriter.new.add(["Cart#[]", "/app/cart.rb", 4], cpu: 3000)
    scratch_file("1.pprof", writer.add(["Cart#sum", "/app/cart.rb", 9], cpu: 1000).to_s)
    scratch_file("2.pprof", writer.to_s)
    text = cli("source", "1.pprof", "2.pprof", "Cart").stdout
    expect(text.scan(/^Warning: cart.rb was not found.*--source-root/).size).to eq(1)
    expect(text).to end_with(<<~TEXT)
      6.00 s  6.00 s     4

      Cart#sum  cart.rb  self 2.00 s (25.0%), total 2.00 s (25.0%)
        self   total  line
      2.00 s  2.00 s     9
    TEXT
  end

  it "says what is wrong with its arguments" do
    expect(outcome("source", "run")).to match([2, /and then a method or a file/])
    expect(outcome("report", "run", "--source-root", "nowhere")).to match([1, /nowhere: it is not a folder/])
  end
end
