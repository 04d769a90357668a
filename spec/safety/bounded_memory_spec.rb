# frozen_string_literal: true

RSpec.describe "Memory stays bounded" do
  # Runs `round` eight times, each in a period of its own, and gives the stats and the resident kilobytes after each.
  def rounds(source, env = {})
    env = { **Stress::EVERYTHING, "DD_PROFILING_UPLOAD_PERIOD" => 600, "DD_PROFILING_OUTPUT_MAX_SIZE" => "1MB", **env }
    run_profiled(Stress::PRELUDE + <<~RUBY, env:, timeout: 120).json
      #{source}
      def resident = File.read("/proc/self/status")[/VmRSS:\\s*(\\d+)/, 1].to_i
      def timers = File.exist?("/proc/self/timers") ? File.read("/proc/self/timers").scan(/^signal: 23/).size : 0
      readings = Array.new(8) do |number|
        round(number)
        GC.start
        Collector.flush
        { resident:, timers:, **Collector.stats }
      end
      puts JSON.generate(readings)
    RUBY
  end

  def growth(readings) = readings.last(4).map { _1[:resident] }.min - readings.first(4).map { _1[:resident] }.max

  # Every allocation is sampled, so that all of the code and labels reach the dictionary.
  exact = { "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => true, "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => false }

  it "under endless eval", if: Stress::ALLOCATIONS do
    readings = rounds(<<~'RUBY', exact)
      def round(number) = 3000.times { |n| eval("Object.new", nil, "#{"views/" * 60}#{number}_#{n}.rb") }
    RUBY
    functions = readings.map { |reading| reading[:dictionary][:functions] }
    expect(functions.first).to be > 3000
    expect(functions.last(4).min).to be < functions.first * 2.5
    expect(growth(readings)).to be < 4000
  end

  it "under unique labels", if: Stress::ALLOCATIONS do
    readings = rounds(<<~'RUBY', exact)
      def round(number) = 8000.times { |n| DatadogProfiling.with_labels(id: "#{"x" * 200}#{number}_#{n}") { Object.new } }
    RUBY
    expect(readings.last(4).map { |reading| reading[:dictionary][:labels] }.min).to be_between(1, 20_000)
    expect(growth(readings)).to be < 4000
  end

  { "" => {}, " in the fallback" => { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => false } }.each do |mode, env|
    it "under threads that return, raise and are killed, and abandoned fibers#{mode}" do
      readings = rounds(<<~RUBY, env)
        Thread.report_on_exception = false
        def abandon(id) = Fiber.new { DatadogProfiling.with_labels(id:) { Fiber.yield } }.resume
        def round(number)
          30.times do |id|
            threads = [Thread.new { 10.times { abandon(id) } }, Thread.new { raise }, Thread.new { Thread.exit }]
            threads.each { |thread| thread.join rescue nil }
          end
          # Before 3.3, Ruby has no event for some of these ends, and keeps a native thread for three seconds more.
          deadline = now + HUNG
          sleep 0.05 while number == 7 && Collector.stats[:threads] > 1 && now < deadline
        end
      RUBY
      expect(readings.last).to include(threads: 1, timers: be <= 2) # the main thread's, and the watchdog's
      expect(growth(readings)).to be < 4000
    end
  end

  it "under requests that are never finished, and restarts" do
    readings = rounds(<<~'RUBY')
      def round(number)
        10.times { Collector.stop && Collector.start }
        10_000.times { |n| DatadogProfiling.const_get(:Context).begin_request("#{"x" * 200}#{number}_#{n}") }
      end
    RUBY
    expect(readings.last).to include(running: true, threads: 1, timers: be < 5)
    expect(growth(readings)).to be < 4000
  end
end
