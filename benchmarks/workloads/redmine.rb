# frozen_string_literal: true

# Redmine's ten endpoints in turn, on one of five threads. Gives the CPU time of each request.
require "/usr/share/redmine/config/environment"
require_relative "contenders"
require_relative "turns"

Rails.logger.level = :warn
PATHS = File.read("#{__dir__}/../../spec/soak/redmine/mix.lua").scan(%r{"(/[^"]*)"}).flatten.freeze
CLIENT = Rack::MockRequest.new(DatadogProfiling::Middleware.new(Rails.application))

def serve(paths) = paths.each { |path| CLIENT.get(path).ok? or abort "#{path} failed" }

(QUICK ? 1 : 3).times { serve(PATHS) }
GC.start

# The first rounds are not timed: a child copies the pages that it writes to, and the profiler fills its caches.
def take_turns
  idle_threads(4, depth: 10)
  serve(PATHS * 2) unless QUICK
  before = Collector.stats[:overhead_ms]
  times = (PATHS * ROUNDS).map { |path| Turns.pass && process_cpu_of { serve([path]) } }
  stats = Collector.stats
  { times:, own: (stats[:overhead_ms] - before) * 1e8 / times.sum,
    reuse: 100.0 * stats[:frames_reused] / [stats[:frames_walked], 1].max }
end

contenders = UNPROFILED.merge(ours:, "ours, with allocations": ours(allocation_enabled: true),
                              "ours, with the heap": ours(allocation_enabled: true, heap_enabled: true),
                              "ours, fallback": ours(private_vm_access: false))
results = Turns.run(contenders.values.map { |contender| -> { contender.call { take_turns } } })
report(**contenders.keys.zip(results).to_h)
