# frozen_string_literal: true

require_relative "support/bench"

RSpec.describe "overhead" do
  [0, 50].each do |idle|
    it "Busy process, depth 200, #{idle} idle threads" do
      times = measure("busy", idle, rounds: 120)

      record_overheads(times)
      record("ours above the empty handler", Figure.percent(times[:ours], times[:"empty handler"], times[:none]),
             "%+.2f points", at_most: 0.2)
    end
  end

  it "Long loop in one method" do
    times = measure("long_loop", rounds: 20)

    times.except(:none).each do |name, own|
      record(name.to_s, Figure.ratio(own, times[:none]), "%.3fx", at_most: (1.02 if name == :ours))
    end
  end

  it "16 idle threads, per second", if: File.exist?("/proc/self/task") do
    results = measure("idle", rounds: 3).transform_values(&:transpose)

    results.except(:none).each do |name, own|
      cpu, wake_ups = own.zip(results[:none]).map { |pair| Figure.paired(*pair) { |one, other| one - other } }
      record("#{name}: CPU", cpu, "%.2f ms", at_most: (0.3 if name == :ours))
      record("#{name}: wake-ups", wake_ups, "%.1f", at_most: (3 if name == :ours))
    end
  end

  it "Loop that only allocates" do
    record_overheads(measure("allocating", rounds: 40), ours: 5)
  end

  it "Two threads passing a byte" do
    record_overheads(measure("pipe", rounds: 200), ours: 3)
  end

  it "Load and start", if: File.exist?("/proc/self/status") do
    results = measure("start", rounds: 20).transform_values(&:transpose)

    results.except(:none).each do |name, own|
      cpu, memory = own.zip(results[:none]).map { |pair| Figure.paired(*pair) { |one, other| one - other } }
      record("#{name}: CPU", cpu, "%.1f ms", at_most: (15 if name == :ours))
      record("#{name}: memory", memory, "%.1f MB", at_most: (5 if name == :ours))
    end
  end
end
