# frozen_string_literal: true

require_relative "figure"

# Runs workloads in child processes and gathers one table.
module Bench
  QUICK = ENV.key?("BENCH_QUICK")
  WORKLOADS = File.expand_path("../workloads", __dir__)
  ROWS = [] # rubocop:disable Style/MutableConstant

  # The workload's last line of JSON. `rounds` is scaled by BENCH_SCALE.
  def measure(workload, *arguments, rounds:, ruby: [RbConfig.ruby, *SamplingHelpers::JIT_FLAGS], env: {})
    rounds = QUICK ? 1 : (rounds * Float(ENV.fetch("BENCH_SCALE", 1))).ceil
    command = [*ruby, "#{WORKLOADS}/#{workload}.rb", rounds, *arguments].map(&:to_s)
    run_command(*command, env:, timeout: 3600).json
  end

  # Adds a row. With `at_most`, the example fails if the median is above it.
  def record(label, figure, pattern, at_most: nil)
    ROWS << [RSpec.current_example.description, label, figure.format_as(pattern), at_most && format(pattern, at_most)]
    expect(figure.median).to be_finite
    expect(figure.median).to be <= at_most, "#{label}: #{ROWS.last[2]} is above the target" if at_most && !QUICK
  end

  # One row for what each contender adds to the run without a profiler.
  def record_overheads(times, targets = {})
    times.except(:none).each do |name, own|
      record(name.to_s, Figure.percent(own, times[:none]), "%+.2f%%", at_most: targets[name])
    end
  end

  # For a workload that gives several quantities: a row for what each contender adds to each.
  def record_differences(results, quantities)
    none = results[:none].transpose
    results.except(:none).each do |name, rounds|
      quantities.zip(rounds.transpose, none) do |(quantity, (pattern, target)), own, base|
        added = Figure.paired(own, base) { |one, other| one - other }
        record("#{name}: #{quantity}", added, pattern, at_most: (target if name.start_with?("ours")))
      end
    end
  end

  def self.table
    header = ["Case", "Measured", "Median (95% interval)", "Target"]
    rows = ROWS.chunk(&:first).flat_map { |_, (first, *rest)| [first, *rest.map { |row| ["", *row.drop(1)] }] }
    align([header, %w[- - - -], *rows])
  end

  def self.align(rows)
    widths = rows.transpose.map { |column| column.map { |cell| cell.to_s.size }.max }
    rows.map { |row| "| #{row.zip(widths).map { |cell, width| cell.to_s.ljust(width) }.join(" | ")} |" }
  end
end

RSpec.configure do |config|
  config.include Bench
  config.define_derived_metadata { |metadata| metadata[:aggregate_failures] = true }
  config.after(:suite) { puts "", "", RUBY_DESCRIPTION, "", Bench.table unless Bench::QUICK }
end
