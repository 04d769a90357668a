# frozen_string_literal: true

RSpec.describe "top beside go tool pprof", :once do
  include CommandLine

  # The total, and the self and total cost of each method.
  def theirs(paths, type, unit)
    flags = %W[-top -nodefraction=0 -nodecount=0 -symbolize=none -sample_index=#{type} -unit=#{unit}]
    text = run_command(*Tools.pprof, *flags, *paths, timeout: 240).stdout
    rows = text.scan(/^ *(\d+)\S* +\S+% +\S+% +(\d+)\S* +\S+% +(.+?)(?: \((?:partial-)?inline\))?$/)
    [text[/of (\d+)\S* total/, 1].to_i, rows.to_h { |own, total, name| [name, [own.to_i, total.to_i]] }]
  end

  # Go makes one row of namesakes in different files, such as `<top (required)>`. Their totals may overlap.
  def ours(paths, type)
    top = cli_json("top", *paths, "--type", type, "--limit", "0")
    rows = top[:rows].group_by { |row| row[:name] }.transform_values do |namesakes|
      totals = namesakes.map { |row| row[:total] }
      [namesakes.sum { |row| row[:self] }, be_between(totals.max, totals.sum)]
    end
    [top[:total], rows]
  end

  def expect_agreement(paths, types)
    types.each do |type, unit|
      expect(theirs(paths, type, unit)).to match(ours(paths, type)).and start_with(be_positive)
    end
  end

  it "agrees on profiles that Go wrote" do
    expect_agreement([fixture("profiles/go-cpu.pprof")], "cpu" => "ns", "samples" => "count")
    expect_agreement([fixture("profiles/go-heap.pprof")], "inuse_space" => "B", "alloc_objects" => "count")
  end

  it "agrees on several of ours, and on their merge" do
    paths = run_profiled(<<~RUBY, env: { "DD_PROFILING_ALLOCATION_ENABLED" => "true" }).profile_paths
      def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
      def words = Array.new(200_000) { |n| n.to_s }.sort
      2.times { fib(28); words; sleep 0.05; DatadogProfiling::Collector.flush }
    RUBY
    expect(paths.size).to be >= 2
    expect_agreement(paths, "cpu-time" => "ns", "wall-time" => "ns", "alloc-samples" => "count")
    cli("convert", *paths, "--output", "merged.pprof")
    expect(theirs(["#{scratch}/merged.pprof"], "cpu-time", "ns")).to match(ours(paths, "cpu-time"))
  end
end
