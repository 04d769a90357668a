# frozen_string_literal: true

# For RUBYOPT. Restarts the profiler with timers on the wall clock, which tick far faster than the kernel lets a CPU
# timer, and adds each process's counts to the file that SOAK_COUNTS names.
require "datadog-profiling"

collector = DatadogProfiling::Collector
lab = DatadogProfiling.const_get(:Native)::Lab

collector.stop
lab.switch(:wall_clock_timers, true)
lab.interval_ns = Integer(ENV.fetch("SOAK_INTERVAL_NS", 100_000))
collector.start(overhead_target_percentage: 20)

at_exit do
  counts = collector.stats.values_at(:samples, :cpu_samples).join(" ")
  File.write(ENV.fetch("SOAK_COUNTS", File::NULL), "#{counts}\n", mode: "a")
end
