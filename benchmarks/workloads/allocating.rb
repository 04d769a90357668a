# frozen_string_literal: true

# A loop that only allocates.
require_relative "contenders"

def allocate = 1_000.times { Object.new }

contenders = {
  "ours, time only": ours, ours: ours(allocation_enabled: true),
  "ours, with the heap": ours(allocation_enabled: true, heap_enabled: true),
  "ours, fallback": ours(allocation_enabled: true, private_vm_access: false), **peers(allocations: true)
}
steps = times_in(QUICK ? 0.005 : 0.04) { allocate }
times = alternate(contenders) do
  GC.start
  # The hook stays on for the first 100,000 objects or so after a start.
  (QUICK ? 1 : 300).times { allocate }
  process_cpu_of { steps.times { allocate } }
end
report(**times)
