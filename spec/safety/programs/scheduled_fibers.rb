# frozen_string_literal: true

# Fibers under a scheduler sleep, read, raise, drive nested Enumerators and are abandoned, while the heap is compacted.
# Suspended ones are walked from elsewhere, and those that the scheduler keeps must all finish.
require_relative "../program"
require_relative "../../sampling/fixtures/scheduler"

def rows(depth) = Enumerator.new { |out| loop { out << (depth.zero? ? burn(0.0002) : rows(depth - 1).next) } }

def visit(id)
  reader, writer = IO.pipe
  Fiber.schedule { sleep(0.002 * (id % 9)) && writer.close }
  rows(id % 12).next if (id % 5).zero?
  reader.read
  Integer("x")
rescue ArgumentError
  reader.close
end

repeat do
  finished = 0
  Scheduler.run do
    20.times { Fiber.schedule { sleep } }
    Fiber.scheduler.waits.clear
    40.times { |id| Fiber.schedule { visit(id) || (finished += 1) } }
    Fiber.schedule { sleep(0.004) && GC.compact }
  end
  abort "#{finished} of 40 fibers finished" unless finished == 40
end

puts "ok"
