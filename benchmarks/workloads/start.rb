# frozen_string_literal: true

# Loads and starts each profiler in a new process. Gives CPU milliseconds and resident megabytes.
require_relative "contenders"

STARTS = {
  none: "nil",
  "ours, disabled": 'require "datadog-profiling"',
  ours: 'ENV["DD_PROFILING_ENABLED"] = "true"; require "datadog-profiling"',
  stackprof: 'require "stackprof"; StackProf.start(mode: :cpu, interval: 10_000)',
  vernier: 'require "vernier"; Vernier.start_profile(interval: 10_000)',
  datadog: %(require "datadog"; require "#{__dir__}/datadog_peer"; DatadogPeer.start)
}.select { |name, _| name.match?(/none|ours/) || peers.key?(name) }

def program(start) = <<~RUBY
  reading = -> { [Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :float_millisecond),
                  File.read("/proc/self/status")[/^VmRSS:\\s*(\\d+)/, 1].to_i / 1024.0] }
  before = reading.call
  #{start}
  sleep 0.01
  $stdout.syswrite(reading.call.zip(before).map { |now, earlier| now - earlier }.inspect)
  exit!
RUBY

def cost(start) = JSON.parse(IO.popen([RbConfig.ruby, "-e", program(start)], &:read))

rounds = Array.new(ROUNDS) { STARTS.values.map { |start| cost(start) } }
report(**STARTS.keys.zip(rounds.transpose).to_h)
