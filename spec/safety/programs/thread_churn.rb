# frozen_string_literal: true

# Starts short-lived threads that return, raise, exit or are killed, some before their first instruction.
# Each must end as expected, and neither Thread objects, descriptors nor kernel timers may pile up.
require_relative "../program"

Thread.report_on_exception = false

def descriptors = Dir.glob("/proc/self/fd/*").size
def timers = File.exist?("/proc/self/timers") ? File.read("/proc/self/timers").scan(/^ID:/).size : 0

def churn # rubocop:disable Metrics/AbcSize
  returning = Array.new(8) { |n| Thread.new { Array.new(200) { n.to_s }.last } }
  stillborn = Array.new(4) { Thread.new { sleep }.kill }
  exiting = Thread.new { Thread.exit }
  failing = Thread.new { raise IOError }
  parked = Thread.new { sleep }
  Thread.pass until parked.stop?
  parked.kill

  abort "wrong value" unless returning.map(&:value) == ("0".."7").to_a
  abort "a stopped thread returned a value" unless [*stillborn, exiting, parked].map(&:value).none?
  begin
    failing.join
    abort "an exception was lost"
  rescue IOError
    nil
  end
end

churn
descriptors_before = descriptors
churn while now < DEADLINE

counts = lambda do
  { threads: ObjectSpace.each_object(Thread).count, descriptors: descriptors - descriptors_before, timers: }
end
patience = now + 5
GC.start while counts.call.values.max > 100 && now < patience
abort "left behind: #{counts.call}" if counts.call.values.max > 100
puts "ok"
