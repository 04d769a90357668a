# frozen_string_literal: true

# Threads and fibers queue for short-lived locks, read from sockets that are closed under them, and are killed, while
# the heap is compacted. Holders and descriptors are read as each falls asleep. No update may be lost.
require "monitor"
require "socket"
require_relative "../program"

Thread.report_on_exception = false

repeat do
  count = 0
  lock = [Mutex, Monitor].sample.new
  add = -> { lock.synchronize { count = (count + 1).tap { sleep 0.001 } } }
  workers = Array.new(6) { |id| Thread.new { 4.times { id.even? ? add.call : Fiber.new(&add).resume } } }
  held = Queue.new
  holder = Thread.new { lock.synchronize { (held << true) && sleep } }
  sockets = UNIXSocket.pair
  readers = [Thread.new { sockets[0].read }, Thread.new { IO.select(sockets, nil, nil, 0.02) }]
  waiter = held.pop && Thread.new(&add)
  sleep 0.015
  GC.compact
  # The waiter goes first: Ruby itself loses the wake-up of the others if one is killed as it is offered the lock.
  [waiter, holder].each { _1.kill.join }
  sockets.each(&:close)
  workers.each(&:join)
  readers.each(&:kill)
  abort "#{count} of 24 updates were made" unless count == 24
end

puts "ok"
