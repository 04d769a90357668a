# frozen_string_literal: true

# The share of its time that a C method which allocates is given at safe points, and the cost of the run.
require_relative "contenders"

TEXT = ("word " * 100_000).freeze

settings = { allocation_enabled: true, sighandler_sampling: false }
steps = times_in(QUICK ? 0.01 : 0.2) { TEXT.split }
results = alternate({ shared: ours(**settings), separate: ours(:no_shared_walk, **settings) }) do
  next unless Collector.running?

  cpu = nil
  rows = DatadogProfiling.profile { cpu = process_cpu_of { steps.times { TEXT.split } } }.top(limit: 100)
  in_split = rows.find { |row| row[:name] == "String#split" }&.fetch(:self) || 0
  outside_gc = rows.reject { |row| row[:name] == "Garbage Collection" }.sum { |row| row[:self] }
  [cpu, 100.0 * in_split / [outside_gc, 1].max]
end
report(**results.except(:none))
