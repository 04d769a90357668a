# frozen_string_literal: true

require_relative "support/bench"

RSpec.describe "the parts of a sample" do
  { "warm" => [40, 0.5], "cold" => [25, 1] }.each do |caches, (rounds, target)|
    it "One sample of 200 frames, #{caches}" do
      times = measure("one_sample", caches, rounds:)
      bare = times[:rb_profile_frames]

      expect(times[:frames]).to all(eq(200))
      record("rb_profile_frames with lines", Figure.new(bare), "%.0f ns")
      record("ours", Figure.ratio(times[:sample], bare), "%.2fx", at_most: target)
      record("ours, no frame reuse", Figure.ratio(times[:without_reuse], bare), "%.2fx")
    end
  end

  it "Encode and compress 36,000 samples" do
    result = measure("export", *%w[none gzip-1 gzip-2 gzip-6 zstd-1 zstd-3 zstd-9], rounds: 9)

    expect(result[:samples]).to be >= (Bench::QUICK ? 360 : 36_000)
    record("ending the period", Figure.new([result[:ended] / 1e6]), "%.1f ms")
    record("building its profile", Figure.new([result[:built] / 1e6]), "%.1f ms")
    result[:uploads].each do |compression, rounds|
      record("#{compression}, #{rounds.first.last / 1000} kB", Figure.new(rounds.map { _1.first / 1e6 }), "%.1f ms")
    end
    in_all = result[:uploads][:"zstd-1"].map { |time, _| (result[:ended] + result[:built] + time) / 1e6 }
    record("in all, with zstd-1", Figure.new(in_all), "%.1f ms", at_most: 25)
  end

  it "A period of 600 samples" do
    times = measure("dictionary", rounds: 15)

    record("dictionary kept", Figure.new(times[:kept].map { |time| time / 1e6 }), "%.2f ms")
    record("dictionary emptied", Figure.ratio(times[:emptied], times[:kept]), "%.2fx")
  end

  it "A label, set and unset" do
    measure("labels", rounds: 100).each { |way, times| record(way.to_s, Figure.new(times), "%.0f ns") }
  end

  it "An operation, 150 frames deep" do
    added, off = measure("operations", rounds: 30).values_at(:added, :off)
    added.each { |way, times| record(way.to_s, Figure.new(times), "%.0f ns", at_most: 2000) }
    record("a block of your own in all, with the profiler off", Figure.new(off), "%.0f ns")
  end

  it "A recording that opens, gets one sample, and is encoded" do
    measure("recordings", rounds: 300).each do |name, times|
      record(name.to_s, Figure.new(times.map { |time| time / 1e3 }), "%.0f µs")
    end
  end

  it "A C method that allocates, at safe points", if: SamplingHelpers.allocation_hook? do
    shared, separate = measure("shared_walk", rounds: 30).values_at(:shared, :separate).map(&:transpose)

    record("its share of the time, shared walk", Figure.new(shared.last), "%.0f%%")
    record("its share, separate walks", Figure.new(separate.last), "%.0f%%")
    record("CPU time, separate walks", Figure.percent(separate.first, shared.first), "%+.2f%%")
  end
end
