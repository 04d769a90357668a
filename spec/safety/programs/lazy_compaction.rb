# frozen_string_literal: true

# Every thread goes to sleep in the middle of an automatic compaction, which Ruby 3.1 does a little at a time.
# Pages of the heap then stay protected, and a thread that Ruby does not know dies if it reads one.
require_relative "../program"

begin
  GC.auto_compact = true
rescue NotImplementedError, NoMethodError
  exit 77
end

def sleeper(id)
  filler = Array.new(2_000) { Object.new }
  klass = Class.new { class_eval("def park(queue) = queue.pop + #{id}", "sleeper_#{id}.rb") }
  queue = Queue.new
  [Thread.new { klass.new.park(queue) == id }, queue, filler]
end

repeat do
  sleepers = Array.new(40) { sleeper(_1) }
  Thread.pass until sleepers.all? { |_, queue| queue.num_waiting == 1 }
  sleepers.each(&:pop)
  GC.start(immediate_sweep: false)
  10.times do
    Array.new(1_000) { Object.new }
    sleep 0.03
  end
  abort "a sleeper gave a wrong answer" unless sleepers.all? { |thread, queue| (queue << 0) && thread.value }
end

puts "ok"
