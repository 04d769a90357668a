# frozen_string_literal: true

# A loop that only allocates: plain `objects`, or `strings` so long that each takes a block from `malloc`.
require_relative "contenders"

TEXT = "x" * 100
def objects = 1_000.times { Object.new }
def strings = 1_000.times { TEXT * 10 }

LOOP = ARGV.shift.to_sym
heap = { allocation_enabled: true, heap_enabled: true }
contenders = { ours: ours(allocation_enabled: true), "ours, with the heap": ours(**heap) }
contenders.merge!(
  if LOOP == :objects
    { "ours, time only": ours, "ours, fallback": ours(allocation_enabled: true, private_vm_access: false),
      **peers(allocations: true) }
  else
    { "ours, without bytes": ours(allocation_enabled: true, malloc_hooks: false),
      "ours, with native memory too": ours(**heap, native_memory_enabled: true) }
  end
)
steps = times_in(QUICK ? 0.005 : 0.04) { send(LOOP) }
random = Random.new(1)
times = alternate(contenders) do
  GC.start
  # The hook stays on for the first 100,000 objects or so after a start, and the first bytes are sampled densely.
  # A warm-up of one length would have the same contender pay for one more collection in every round.
  (QUICK ? 1 : random.rand(300..400)).times { send(LOOP) }
  process_cpu_of { steps.times { send(LOOP) } }
end
report(**times)
