# frozen_string_literal: true

# Uses every call of the profiler in a trap handler, where locks are forbidden, and which interrupts the same calls.
# Each must work there as it does elsewhere.
require_relative "../program"

Collector = DatadogProfiling::Collector

def use_everything
  Collector.stop
  Collector.start
  DatadogProfiling.with_labels(in: "trap") { burn(0.002) }
  Collector.stats
  Collector.flush
end

handled = Queue.new
trap(:USR1) { handled << use_everything }

Collector.stop
Process.kill(:USR1, Process.pid)
abort "the Collector did not start and flush in a trap handler" unless handled.pop

signals = Thread.new do
  repeat do
    sleep rand(0.0..0.02)
    Process.kill(:USR1, Process.pid)
    handled.pop
  end
end
use_everything while signals.alive?

abort "the Collector is broken: #{Collector.stats}" unless use_everything
puts "ok"
