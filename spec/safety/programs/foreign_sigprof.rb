# frozen_string_literal: true

# Installs its own handlers for SIGPROF and SIGALRM after start-up, then signals itself between bursts of work.
# The handlers must run exactly once for each signal sent: none swallowed, none added by the profiler.
require_relative "../program"

SIGNALS = %w[PROF ALRM].freeze
received = Hash.new(0)
SIGNALS.each { |name| trap(name) { received[name] += 1 } }

sleep 0.1 # a signal already in flight when the handlers went in is forgiven
received.clear

sent = 0
while now < DEADLINE || sent.zero?
  20_000.times { |i| i.to_s }
  sent += 1
  SIGNALS.each do |name|
    Process.kill(name, Process.pid)
    patience = now + 2
    sleep 0.001 while received[name] < sent && now < patience
    abort "sent #{sent} SIG#{name}, received #{received[name]}" unless received[name] == sent
  end
end

puts "ok"
