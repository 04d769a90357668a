# frozen_string_literal: true

require "zlib"
require_relative "support/bench"
require_relative "support/big_profile"

RSpec.describe "the commands", :once do
  include CommandLine

  def seconds
    started = Process.clock_gettime(Process::CLOCK_MONOTONIC)
    yield
    Process.clock_gettime(Process::CLOCK_MONOTONIC) - started
  end

  it "500,000 samples, against gzip -t" do
    profile = ENV.fetch("BENCH_PROFILE") do
      scratch_file("big", Zlib.gzip(BigProfile.new(Bench::QUICK ? 2000 : 500_000).to_s, level: 1))
    end
    targets = { ["top", profile] => 2, ["report", profile] => 5, ["diff", profile, profile] => 5 }
    bare, *times = Array.new(Bench::QUICK ? 1 : 9) do
      [seconds { run_command("gzip", "-t", profile) }, *targets.keys.map { |command| seconds { cli(*command) } }]
    end.transpose

    record("gzip -t", Figure.new(bare), "%.2f s")
    targets.zip(times) { |((name, *), most), own| record(name, Figure.ratio(own, bare), "%.1fx", at_most: most) }
  end
end
