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

# The first pass is not timed: a child copies the pages that it writes to, and the profiler fills its caches.
def take_turns
  idle_threads(4, depth: 10)
  serve(PATHS) unless QUICK
  before = Collector.stats
  times = (PATHS * (QUICK ? 1 : 3)).map { |path| Turns.pass && process_cpu_of { serve([path]) } }
  summary(times, before, Collector.stats)
end

def summary(times, before, after)
  { times:, own: (after[:overhead_ms] - before[:overhead_ms]) * 1e8 / times.sum, interval: after[:interval_ms],
    reuse: 100.0 * after[:frames_reused] / [after[:frames_walked], 1].max }
end

# The rate is reported, because on a slow machine the dearer of these back off.
settings = { ours: {}, "ours, with allocations": { allocation_enabled: true },
             "ours, with the heap": { allocation_enabled: true, heap_enabled: true },
             "ours, fallback": { private_vm_access: false } }
contenders = UNPROFILED.merge(settings.transform_values { |chosen| ours(full_rate: false, **chosen) })
# Two like processes can differ by percents for as long as they live, so each round has new ones.
rounds = Array.new(ROUNDS) do |round|
  order = contenders.to_a.rotate(round).to_h
  order.keys.zip(Turns.run(order.values.map { |contender| -> { contender.call { take_turns } } })).to_h
end
report(**contenders.keys.to_h { |name| [name, rounds.map { |round| round[name] }] })
