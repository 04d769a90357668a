# frozen_string_literal: true

# Resets every signal to its default action between bursts of work, as some servers do in new workers.
# The process must survive: a profiling signal that arrives with no handler installed would kill it.
require_relative "../program"

def reset_signals(action)
  (Signal.list.keys - %w[EXIT CHLD CLD]).each do |name|
    trap(name, action)
  rescue ArgumentError, Errno::EINVAL
    next # reserved by Ruby or by the kernel
  end
end

def work = Array.new(100_000) { |i| i.to_s }.sum(&:size)
EXPECTED = work

repeat do
  %w[DEFAULT SYSTEM_DEFAULT].each do |action|
    reset_signals(action)
    abort "wrong answer" unless work == EXPECTED
  end
end

puts "ok"
