# frozen_string_literal: true

# Turns Ruby's own allocation tracing and TracePoints on and off while the profiler switches its allocation hook.
# They must see every event exactly once.
require "objspace"
require_relative "../program"

def traced = nil

repeat do
  burn(0.03)
  ObjectSpace.trace_object_allocations do
    burn(0.02)
    missed = Array.new(20_000) { Object.new }.count { |object| !ObjectSpace.allocation_sourceline(object) }
    abort "#{missed} allocations were hidden from another tracer" if missed.positive?
  end
  ObjectSpace.trace_object_allocations_clear

  calls = 0
  TracePoint.new(:call) { |event| calls += 1 if event.method_id == :traced }.enable { 5_000.times { traced } }
  abort "#{calls} of 5000 calls were traced" unless calls == 5_000
end

puts "ok"
