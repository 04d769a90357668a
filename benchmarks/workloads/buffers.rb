# frozen_string_literal: true

# A loop that makes strings too long for a slot, so that each takes a block from `malloc` and gives it back.
require_relative "contenders"

TEXT = "x" * 100
def allocate = 1_000.times { TEXT * 10 }

heap = { allocation_enabled: true, heap_enabled: true }
contenders = {
  "ours, objects only": ours(allocation_enabled: true, malloc_hooks: false), ours: ours(allocation_enabled: true),
  "ours, with the heap": ours(**heap), "ours, with native memory too": ours(**heap, native_memory_enabled: true)
}
steps = times_in(QUICK ? 0.005 : 0.04) { allocate }
times = alternate(contenders) do
  GC.start
  # After a start, objects and bytes are sampled more densely for a while.
  (QUICK ? 1 : 300).times { allocate }
  process_cpu_of { steps.times { allocate } }
end
report(**times)
