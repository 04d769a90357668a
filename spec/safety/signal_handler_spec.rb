# frozen_string_literal: true

RSpec.describe "The signal handler" do
  it "would be caught if it allocated or blocked" do
    preload = "#{Stress.library("handler_watch")} #{Stress.library("offender")}"
    child = run_ruby("", env: { "LD_PRELOAD" => preload })
    expect(child.json).to eq(ticks: 1, malloc: 1, free: 1, pthread_mutex_lock: 1, futex: 1)
  end

  it "neither allocates nor blocks when it panics" do
    child = run_profiled(Stress::PRELUDE + <<~RUBY, env: { "LD_PRELOAD" => Stress.library("handler_watch") })
      lab.switch(:panic_on_tick, true)
      burn(0.01) while Collector.stats[:failures].empty?
    RUBY
    expect(child.json).to match(ticks: be_positive)
    expect(child.warnings).to match([/CPU profiling is off after an internal error/])
  end

  Stress::JITS.each do |jit|
    it "neither allocates nor blocks, with fresh code, threads and labels and cold caches #{jit}".strip do
      env = { **Stress::STEADY, **Stress::NATIVE_FRAMES, "DD_PROFILING_MAX_FRAMES" => 60,
                                                         "LD_PRELOAD" => Stress.library("handler_watch") }
      child = run_ruby(Stress::PRELUDE + <<~'RUBY', env:, flags: ["-rdatadog-profiling", *jit])
        lab.switch(:wall_clock_timers, true)
        lab.switch(:no_lasting_dictionary, true)
        lab.interval_ns = 200_000
        Collector.start

        def fresh(id)
          klass = Object.const_set("Fresh#{id}", Class.new)
          klass.class_eval("def run_#{id}(n) = n.zero? ? burn(0.0005) : [n].each { run_#{id}(n - 1) }", "#{id}.rb")
          DatadogProfiling.with_labels(id:) { Fiber.new { klass.new.send("run_#{id}", id % 40) }.resume }
        end

        (0..).each do |round|
          Array.new(4) { |n| Thread.new { 10.times { |m| fresh(round * 40 + n * 10 + m) } } }.each(&:join)
          GC.start(full_mark: round.odd?)
          Collector.flush
          break if round > 10 && Collector.stats[:cpu_samples] > 500
        end
      RUBY
      expect(child.json).to match(ticks: be > 500)
      expect(child.samples.under(/\AFresh\d+#run_/).total("cpu-samples")).to be > 100
    end
  end
end
