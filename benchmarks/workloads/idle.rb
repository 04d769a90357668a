# frozen_string_literal: true

# Sixteen sleeping threads. Gives CPU milliseconds and wake-ups, each per second.
require_relative "contenders"

SETTLE, WATCH = QUICK ? [0, 0.02] : [2, 3]

def wake_ups
  Dir.glob("/proc/self/task/*/status").sum { |path| File.read(path)[/^voluntary_ctxt_switches:\s*(\d+)/, 1].to_i }
rescue Errno::ENOENT, Errno::ESRCH
  # A thread of the contender before has just ended.
  retry
end

idle_threads(16)

results = alternate({ ours:, "ours, fallback": ours(private_vm_access: false), **peers }) do
  sleep SETTLE
  before = wake_ups
  cpu = process_cpu_of { sleep WATCH }
  [cpu / 1e6 / WATCH, (wake_ups - before).fdiv(WATCH)]
end
report(**results)
