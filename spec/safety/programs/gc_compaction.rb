# frozen_string_literal: true

# Fragments the heap with fresh classes, methods and strings, compacts it, and runs the code that moved.
# Surviving code and data must be intact, including on threads that were parked while objects moved.
require_relative "../program"

begin
  GC.compact
  GC.auto_compact = true
rescue NotImplementedError, NoMethodError
  exit 77
end

def build(id)
  klass = Class.new
  klass.class_eval(<<~RUBY, "moved_#{id}.rb", 1)
    def label = Array.new(20) { "item #{id}" }.last
    def park(queue) = queue.pop && label
  RUBY
  [id, klass.new]
end

survivors = []
next_id = 0
repeat do
  batch = Array.new(300) { build(next_id += 1) }
  batch.each { |_, object| object.label }
  survivors = (survivors + batch.sample(30)).last(300)
  batch.clear

  queue = Queue.new
  parked = survivors.last(3).map { |id, object| Thread.new { object.park(queue) == "item #{id}" } }
  Thread.pass until queue.num_waiting == parked.size
  GC.compact
  GC.start
  parked.each { queue << true }

  abort "a parked thread gave a wrong answer" unless parked.all?(&:value)
  abort "moved code gave a wrong answer" unless survivors.all? { |id, object| object.label == "item #{id}" }
end

puts "ok"
