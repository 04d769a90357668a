# frozen_string_literal: true

require_relative "support/running"

RSpec.describe "capture" do
  include CommandLine
  include Running

  let(:leaking) do
    <<~RUBY
      KEPT = []
      def leak = KEPT << ("x" * 100_000)
      def churn = "y" * 100_000
      ready
      loop { leak && churn && sleep(0.005) }
    RUBY
  end

  it "switches on what is asked for, and off again when the command is killed" do
    skip "this Ruby has no allocation hook" unless SamplingHelpers.allocation_hook?
    app = run_until_ready(<<~RUBY)
      def samples = DatadogProfiling::Collector.stats.values_at(:samples, :tracked_objects)
      trap("USR1") { puts JSON.generate(samples) }
      #{leaking}
    RUBY
    figures = lambda do
      count = app.stdout.lines.size
      app.signal("USR1")
      eventually("the figures") { app.stdout.lines.size > count } && app.json
    end
    command = start_cli("capture", app.pid, "--for", "5m", "--heap", "--native")
    eventually("the heap to be profiled") { figures.call.last.positive? }
    command.stop

    eventually("the profiler to rest") { at_rest?(app.pid) && figures.call.last.zero? }
    expect { sleep 0.2 }.not_to(change(&figures))
  end

  context "with one Ruby for all", :once do
    it "finds what holds the memory that the stretch has kept" do
      app = run_until_ready(leaking)
      cli("capture", app.pid.to_s, "--for", "1s", "--retainers", "--output", "out")
      samples = samples_of(captured)

      expect(samples.by_label("retainer", "heap-live-size").max_by(&:last).first).to eq("KEPT")
      expect(samples.under("Object#churn").total("alloc-size")).to be > 1e6
      expect(samples.under("Object#churn").total("heap-live-size")).to be < 3e5
    end

    it "leaves the Collector's profile whole, and as it was configured" do
      app = run_until_ready(<<~RUBY, Running::ENABLED)
        trap("TERM") { exit }
        started = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
        at_exit { puts JSON.generate(cpu: Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) - started) }
        def crunch = loop { Array.new(100, &:to_s) && spin(50_000) }
        ready || crunch
      RUBY
      summary = cli("capture", app.pid.to_s, "--for", "0.6", "--allocations", "--output", "out").stdout
      app.signal("TERM").wait

      expect(samples_of(captured).under("Object#crunch").total("alloc-samples")).to be_positive
      expect(summary).to eq(cli("summary", "out").stdout)
      expect(app.profiles.map { _1.sample_types.keys }).to match([all(match(/\A(cpu|wall|operation)-/))])
      expect(app.samples.total).to be_within(15).percent_of(app.json[:cpu] * 1e9)
    end

    it "covers the workers of a master that has no gem, and keeps the samples of one that ends" do
      app = run_until_ready(<<~RUBY, {})
        def work = DatadogProfiling.const_get(:Loader).load && DatadogProfiling.const_get(:Lifecycle).stand_by
        def brief = (spin(100_000) until DatadogProfiling::Collector.stats[:samples] > 10)
        fork { work && ready || loop { spin(1000) } }
        fork { work && puts("brief") || brief }
        Process.waitall
      RUBY
      eventually("both workers") { app.stdout.include?("brief") }
      command = start_cli("capture", app.pid, "--for", "1m", "--output", "out")
      eventually("the end of one") { command.stderr.include?("has ended, and its samples up to then are kept") }
      command.signal("INT").wait

      expect(captured.map { _1.metadata.dig(:process, :pid) }.uniq.size).to eq(2)
      expect(samples_of(captured).under("Object#brief").total).to be_positive
    end

    it "shows where a process waits if it runs no Ruby, and leaves nothing to begin later" do
      app = run_until_ready("def nap = sleep\ntrap('USR1') { spin(10_000) || puts('woken') }\nready || nap")
      eventually("the sleep") { File.read("/proc/#{app.pid}/stat").split[2] == "S" }
      run = cli("capture", app.pid.to_s, "--for", "0.2", check: false)
      app.signal("USR1")
      eventually("the signal") { app.stdout.include?("woken") }

      expect([run.status.exitstatus, run.stderr, run.stdout]).to match([1, /no Ruby code ran/, /Object#nap/])
      expect(row_of(app.pid)).to include(state: "standby")
    end

    it "warns where it has seen so few requests that those at its two ends count" do
      app = run_until_ready("ready\nloop { job('Slow') { 15.times { sleep 0.01 } } }")

      expect(cli("capture", app.pid.to_s, "--for", "0.6").stdout).to include("counts for each request are inexact")
    end

    it "refreshes a live table of a master and its workers" do
      app = run_until_ready(<<~RUBY)
        %w[Left Right].each { |name| fork { loop { job(name) { spin(100_000) } || sleep(0.002) } } }
        ready || Process.waitall
      RUBY
      command = start_cli("top", "--live", app.pid, "--by", "endpoint", "--every", "0.3s")
      eventually("two tables") { command.stdout.scan(/ Left$/).size > 1 && command.stdout.scan(/ Right$/).size > 1 }
      expect(row_of(app.pid)).to include(role: "master")

      expect(command.signal("INT").wait.stdout).to match(/^\d\d:\d\d:\d\d  3 processes, the last/)
    end
  end
end
