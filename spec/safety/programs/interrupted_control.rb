# frozen_string_literal: true

# Interrupts start, stop and flush at each of their lines in turn, as Timeout, Thread#raise and Thread#kill can.
# The interruption is the application's and must reach it, and the Collector must be left wholly on or wholly off.
require "timeout"
require_relative "../program"

Collector = DatadogProfiling::Collector
Thread.report_on_exception = false

INTERRUPTIONS = {
  kill: [NilClass, :kill.to_proc],
  timeout: [Timeout::Error, ->(thread) { thread.raise(Timeout::Error) }],
  message: [RuntimeError, ->(thread) { thread.raise("the application's own") }]
}.freeze

# Runs the action in a thread, which waits at the given line of the Lifecycle until it has been interrupted.
# Returns :finished if the action has fewer lines.
def outcome(action, lines, interrupt)
  reached, sent = Array.new(2) { Queue.new }
  trace = TracePoint.new(:line) do |event|
    (reached << true) && sent.pop if event.path.end_with?("/lifecycle.rb") && (lines -= 1).zero?
  end
  thread = Thread.new do
    trace.enable(target_thread: Thread.current) { Collector.public_send(action) }
    lines.positive? ? :finished : :swallowed
  ensure
    reached << false
  end
  interrupt.call(thread) if reached.pop
  sent << true
  thread.value
rescue StandardError => e
  e
end

def check_state(after)
  abort "half on after #{after}" unless Collector.running? == Collector.stats[:running]
  abort "stuck after #{after}" unless Collector.running? ? Collector.stop : Collector.start
end

%i[start stop flush].product(INTERRUPTIONS.to_a).each do |action, (kind, (expected, interrupt))|
  (1..).each do |line|
    action == :start ? Collector.stop : Collector.start
    result = outcome(action, line, interrupt)
    break if result == :finished && line > 1

    abort "#{kind} at line #{line} of #{action}: #{result.inspect}" unless result.instance_of?(expected)
    check_state("#{kind} at line #{line} of #{action}")
  end
end

repeat do
  Timeout.timeout(rand(0.0001..0.005)) { loop { %i[start flush stop].each { Collector.public_send(_1) } } }
rescue Timeout::Error
  check_state("a timeout")
end

puts "ok"
