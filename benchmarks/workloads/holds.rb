# frozen_string_literal: true

# The longest milliseconds for which a thread that keeps the GVL is held up. It makes operations on ever new stacks, so
# the dictionary grows and is reclaimed, while a period ends each second.
require_relative "contenders"
require_relative "application"

SECONDS = QUICK ? 0.02 : 6
application = Application.new
settings = { full_rate: false, upload_period: 1 }
with_heap = ours(allocation_enabled: true, heap_enabled: true, **settings)

results = alternate({ ours: ours(**settings), "ours, with the heap": with_heap }) do
  longest = 0
  for_cpu(SECONDS) do
    began = [wall_now, GC.total_time]
    application.visit { DatadogProfiling.operation(:cache, "read") { spin(500) && Object.new } }
    longest = [longest, wall_now - began.first - (GC.total_time - began.last)].max
  end
  longest / 1e6
end
report(**results)
