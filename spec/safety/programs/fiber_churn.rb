# frozen_string_literal: true

# Starts labelled fibers that finish, raise or are abandoned half-way, so that their stacks are recycled.
# Each must give the right answer, and the abandoned ones must be collected.
require_relative "../program"

def descend(depth, &) = depth.zero? ? yield : descend(depth - 1, &)

def counter(id)
  Fiber.new do
    DatadogProfiling.with_labels(fiber: id) { descend(id % 40) { 3.times { |step| Fiber.yield(id + step) } } }
    raise IOError if id.odd?
  end
end

def exhaust(fiber)
  fiber.resume while fiber.alive?
rescue IOError
  nil
end

def churn
  fibers = Array.new(100) { |id| counter(id) }
  2.times { |step| abort "wrong value" unless fibers.map(&:resume) == (step...100 + step).to_a }
  fibers.sample(50).each { |fiber| exhaust(fiber) }
  abort "wrong element" unless %w[a b].each.next == "a"
end

repeat do
  churn
  Thread.new { churn }.join
end

5.times { GC.start }
left = ObjectSpace.each_object(Fiber).count
abort "#{left} fibers were left behind" if left > 200
puts "ok"
