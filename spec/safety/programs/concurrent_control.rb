# frozen_string_literal: true

# Starts, stops and flushes the Collector and profiles blocks from many threads at once, while another thread forks.
# Nothing may raise or hang, and afterwards the Collector must still work, in the children too.
require_relative "../program"

Collector = DatadogProfiling::Collector
Thread.abort_on_exception = true

ACTIONS = [
  -> { Collector.start }, -> { Collector.start(heap_enabled: false, no_signals: true) }, -> { Collector.stop },
  -> { Collector.flush }, -> { Collector.running? }, -> { Collector.stats.key?(:running) },
  -> { DatadogProfiling.profile { sleep 0.001 }.top.is_a?(Array) }
].freeze

def still_works?
  Collector.stop
  Collector.start && Collector.running? && Collector.flush
end

threads = Array.new(6) do |seed|
  Thread.new(Random.new(seed)) do |random|
    repeat do
      abort "neither true nor false" unless [true, false].include?(ACTIONS.sample(random:).call)
      sleep random.rand(0.004)
    end
  end
end

repeat { abort "the Collector is broken in a child" unless status_of(fork { exit still_works? }).success? }
threads.each(&:join)
abort "the Collector is broken: #{Collector.stats}" unless still_works?
puts "ok"
