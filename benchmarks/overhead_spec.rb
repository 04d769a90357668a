# frozen_string_literal: true

require_relative "support/bench"

RSpec.describe "overhead" do
  [0, 50].each do |idle|
    it "Busy process, depth 200, #{idle} idle threads" do
      times = measure("busy", idle, rounds: 300)

      record_overheads(times)
      record("ours above the empty handler", Figure.percent(times[:ours], times[:"empty handler"], times[:none]),
             "%+.2f points", at_most: 0.2)
      times.select { |name, _| name.start_with?("ours, with ") }.each do |name, own|
        record("#{name}, above ours", Figure.percent(own, times[:ours], times[:none]), "%+.2f points", at_most: 1)
      end
    end
  end

  it "Long loop in one method" do
    times = measure("long_loop", rounds: 150)

    times.except(:none).each do |name, own|
      record(name.to_s, Figure.ratio(own, times[:none]), "%.3fx", at_most: { ours: 1.02, "ours, fallback": 1.1 }[name])
    end
  end

  { "C methods" => :native_frames, "rescued exceptions" => :exception_enabled }.each do |work, setting|
    it "Loop of #{work}" do
      record_overheads(measure("causes", setting, rounds: 150))
    end
  end

  it "16 idle threads, per second", if: File.exist?("/proc/self/task") do
    record_differences(measure("idle", rounds: 4), "CPU" => ["%.2f ms", 0.3], "wake-ups" => ["%.1f", 3])
  end

  it "One request, in a loop" do
    record_differences(measure("request", rounds: 30), "time" => ["%.0f ns", 5000], "objects" => ["%.0f", 3])
  end

  it "The longest hold-up of a thread with the GVL" do
    measure("holds", rounds: 9).each do |name, rounds|
      record(name.to_s, Figure.new(rounds), "%.2f ms", at_most: (2 unless name == :none))
    end
  end

  it "Loop that only allocates" do
    record_overheads(measure("allocating", :objects, rounds: 150), ours: 5, "ours, with the heap": 6)
  end

  it "Loop that makes strings of 1 kB" do
    record_overheads(measure("allocating", :strings, rounds: 100))
  end

  [1_000_000, 10_000_000].each do |objects|
    it "A search for retainers among #{objects} objects", :once do
      result = measure("retainers", objects, rounds: 7)

      ["pause", "length", "extra memory, beside an RSS of #{result[:rss].round} MB"]
        .zip(result[:rounds].transpose, ["%.1f ms", "%.2f s", "%.0f MB"]) do |label, values, pattern|
          record(label, Figure.new(values), pattern)
        end
    end
  end

  it "Two threads passing a byte" do
    record_overheads(measure("pipe", rounds: 150), ours: 3)
  end

  it "Load and start", if: File.exist?("/proc/self/status") do
    record_differences(measure("start", rounds: 20), "CPU" => ["%.1f ms", 15], "memory" => ["%.1f MB", 5])
  end

  it "A forked job that ends with exit!, into a folder" do
    record_differences(measure("jobs", rounds: 20), "CPU" => ["%.1f ms", 5], "of which delivery" => ["%.1f ms", 5])
  end

  %w[RSpec Minitest].product(%w[compute query]).each do |framework, work|
    it "#{framework}, 2,000 short examples that #{work}, with the summary and the report", once: work == "query" do
      skip "needs Linux's taskset" unless File.exist?("/proc/self/status")
      times = measure("suite", framework.downcase, work, rounds: 9)

      record("without the profiler", Figure.new(times[:none]), "%.1f s")
      record("ours", Figure.ratio(times[:ours], times[:none]), "%.3fx", at_most: 1.1)
    end
  end
end
