# frozen_string_literal: true

RSpec.describe "Hand-overs between Ractors" do
  include LifecycleHelpers

  before { skip "from 3.3 an interrupt cannot undo one" if RUBY_VERSION >= "3.3" }

  it "deliver each value once and in order, at 20,000 ticks a second" do
    child = run_program(<<~RUBY, env: { "STRESS_SECONDS" => 3 })
      Collector.start && Collector.stop
      lab.interval_ns = 50_000
      Collector.start(overhead_target_percentage: 20)
      source = Ractor.new { 1.step { |number| Ractor.yield(number) } }
      sink = Ractor.new(Ractor.current) do |main|
        1.step do |due|
          number = main.take or break
          main.send("yielded \#{due}, and \#{number} arrived") unless number == due
        end
        main.send(nil)
      end

      taken = yielded = 0
      repeat do
        [source.take, Ractor.select(source).last].each do |number|
          abort "\#{taken} was due, and \#{number} arrived" unless number == (taken += 1)
        end
        Ractor.yield(yielded += 1)
      end
      Ractor.yield(nil)
      Ractor.receive&.then { |fault| abort fault }
      puts JSON.generate(Collector.stats)
    RUBY
    expect(child.json).to include(cpu_samples: be_positive)
  end

  it "keep their arguments" do
    child = run_program(<<~RUBY)
      Collector.start
      ractor = Ractor.new { Ractor.yield({ move: true }); Ractor.yield(+"moved", move: true); Ractor.receive.take }
      taken = [ractor.take, ractor.take]
      ractor.send(Ractor.current)
      puts JSON.generate([*taken, Ractor.select(yield_value: 7).first, ractor.take])
    RUBY
    expect(child.json).to eq([{ move: true }, "moved", "yield", 7])
  end

  it "leave the other threads sampled while one waits" do
    child = run_program(<<~RUBY)
      def work = spin(0.5)
      Collector.start
      ractor = Ractor.new { Ractor.receive }
      taker = Thread.new { ractor.take }
      Thread.pass until taker.stop?
      work
      ractor.send(nil) && taker.join
    RUBY
    expect(seconds_in("work", child.samples)).to be_within(0.15).of(0.5)
  end
end
