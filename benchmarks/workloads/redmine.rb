# frozen_string_literal: true

# Redmine's ten endpoints in turn, on one of five threads. Gives the CPU time of each batch of ten.
require "/usr/share/redmine/config/environment"
require_relative "contenders"

Rails.logger.level = :warn
PATHS = File.read("#{__dir__}/../../spec/soak/redmine/mix.lua").scan(%r{"(/[^"]*)"}).flatten.freeze
CLIENT = Rack::MockRequest.new(DatadogProfiling::Middleware.new(Rails.application))

def serve(paths) = paths.each { |path| CLIENT.get(path).ok? or abort "#{path} failed" }

Array.new(4) { Thread.new { dive(10) { Queue.new.pop } } }
3.times { serve(PATHS) }

reuse = []
contenders = { ours:, "ours, with allocations": ours(allocation_enabled: true),
               "ours, with the heap": ours(allocation_enabled: true, heap_enabled: true),
               "ours, fallback": ours(private_vm_access: false), **peers }
times = alternate(contenders) do
  # Each batch starts from the same state of the heap, and with the profiler's caches as warm as a running one's.
  serve(PATHS.values_at(2, 6))
  GC.start(full_mark: false)
  process_cpu_of { serve(PATHS) }.tap do
    stats = Collector.stats
    reuse << (100.0 * stats[:frames_reused] / stats[:frames_walked]) if stats[:frames_walked].positive?
  end
end
report(reuse:, **times)
