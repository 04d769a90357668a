# frozen_string_literal: true

RSpec.describe "DatadogProfiling.operation" do
  include CommandLine

  def rows(run, by, *options)
    cli_json("top", run.output_dir, "--by", by, "--limit", "0", *options)[:rows].to_h { |row| [row[:name], row] }
  end

  def counts(...) = rows(...).transform_values { |row| row[:count] }

  it "counts and times each block against Ruby's clock, and labels its samples" do
    run = run_profiled(<<~RUBY)
      require "json"
      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
      def timed(name) = (started = now; yield; ($took ||= Hash.new(0))[name] += now - started)
      timed(:around) do
        DatadogProfiling.operation(:pdf, "invoice") do
          timed(:inside) { 3.times { DatadogProfiling.operation("pdf", :page) { timed(:pages) { sleep 0.1 } } } }
        end
      end
      30_000.times { |at| DatadogProfiling.operation(:cache, at % 2) { nil } }
      puts JSON.generate($took)
    RUBY
    invoice, page = rows(run, "pdf").values_at("invoice", "page")

    expect(page).to include(count: 3, total: run.json[:pages]..run.json[:inside])
    expect(invoice).to include(count: 1, total: run.json[:inside]..run.json[:around])
    expect(invoice[:self]).to eq(invoice[:total] - page[:total])
    expect(counts(run, "operation:cache")).to eq("0" => 15_000, "1" => 15_000)
    expect(run.samples.by_label("operation pdf", "wall-time")["page"]).to be > 200_000_000
  end

  it "gives each its own stack, through collections, compaction and code that is replaced" do
    [{}, { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => "false" }].each do |env|
      run = run_profiled(<<~'RUBY', env:)
        40.times do |round|
          eval("proc { DatadogProfiling.operation(:step, 'a') { nil } }", nil, "made.rb", round + 1).then { 3.times(&_1) }
          round % 10 == 9 ? GC.compact : GC.start(full_mark: false)
        end
      RUBY
      lines = cli_json("top", run.output_dir, "-t", "operation-count", "--app", "-b", "line", "-n", "0",
                       "--label", "operation step=a")[:rows]

      expect(lines.select { _1[:self].positive? }.to_h { [_1[:line], _1[:self]] }).to eq((1..40).to_h { [_1, 3] })
    end
  end

  it "returns the block's value, lets everything pass, and keeps fibers and threads apart" do
    run = run_profiled(<<~RUBY)
      require "json"
      def op(name, &) = DatadogProfiling.operation(:step, name, &)
      broken = Object.new.tap { def _1.to_s = raise("no text") }
      values = [op("value") { 7 }, (op("raises") { raise "no" } rescue $!.message), catch { |tag| op("throws") { throw tag, 8 } },
                op(broken) { 9 }, op("recursive") { op("recursive") { sleep 0.05 } }.class.name]
      fibers = %w[one two].map { |name| Fiber.new { op(name) { Fiber.yield } }.tap(&:resume) }
      fibers.each(&:resume)
      Array.new(4) { Thread.new { 500.times { op("threaded") { Thread.pass } } } }.each(&:join)
      puts JSON.generate(values)
    RUBY

    expect(run.json).to eq([7, "no", 8, 9, "Integer"])
    expect(counts(run, "step")).to eq("value" => 1, "raises" => 1, "throws" => 1, "(no name)" => 1, "recursive" => 2,
                                      "one" => 1, "two" => 1, "threaded" => 2000)
    expect(rows(run, "step")["recursive"].values_at(:self, :total).uniq.size).to eq(1)
    expect(run.warnings).to eq(["operation needs kinds and names that become text, and ignores others: RuntimeError"])
  end

  it "limits the names of a period, and counts what passes the limit" do
    run = run_profiled(<<~'RUBY')
      1_500.times { |at| DatadogProfiling.operation(:key, "name #{at}") { nil } }
      DatadogProfiling.operation(:long, "a#{"é" * 5_000}z") { nil }
      DatadogProfiling.operation(:host, "https://ann:secret@example.test:8/secret?secret") { nil }
      DatadogProfiling.operation(:query, "SELECT 'secret'") { nil }
      DatadogProfiling::Collector.flush
      DatadogProfiling.operation(:key, "in the next period") { nil }
    RUBY

    expect(counts(run, "key")).to include("(other)" => 500, "in the next period" => 1).and have_attributes(size: 1002)
    expect(counts(run, "operation").keys).to include(/\Aaé+.? … .?é+z\z/, "example.test:8", "SELECT ?")
    expect(cli_json("summary", run.output_dir)[:warnings]).to include(/\A500 operations were past the limit on names/)
  end

  it "only runs the block while the profiler is off, and forgets one that a restart or a fork has cut" do
    run = run_ruby(<<~RUBY)
      require "datadog-profiling"
      def op(name, &) = DatadogProfiling.operation(:step, name, &)
      collector = DatadogProfiling::Collector
      op(BasicObject.new) { collector.start }
      op("restarted") { collector.stop && collector.start && op("after the restart") { nil } }
      op("forking") { (child = fork) ? Process.wait(child) : op("in the child") { nil } }
      collector.stop
      op(BasicObject.new) { nil }
    RUBY

    expect(counts(run, "step")).to eq("after the restart" => 1, "forking" => 1, "in the child" => 1)
    expect(run.warnings).to be_empty
  end

  it "is switched off by its setting, which `top` then says", :once do
    run = run_profiled("DatadogProfiling.operation(:query, 'SELECT 1') { sleep 0.1 }",
                       env: { "DD_PROFILING_OPERATIONS_ENABLED" => "false" })

    expect(run.profiles.flat_map { _1.sample_types.keys }.grep(/operation/)).to be_empty
    expect(cli("top", run.output_dir, "--by", "query").stdout).to include("DD_PROFILING_OPERATIONS_ENABLED")
  end

  it "takes the application's labels, and leaves a label called `host` to the application", :once do
    run = run_profiled(<<~RUBY)
      %w[a b b].each { |host| DatadogProfiling.with_labels(host:) { DatadogProfiling.operation(:host, "pay:443") { sleep 0.05 } } }
    RUBY

    expect(counts(run, "host", "--label", "host=b")).to eq("pay:443" => 2)
    expect(rows(run, "label:host", "--type", "wall").keys - ["(no host)"]).to contain_exactly("a", "b")
  end
end
