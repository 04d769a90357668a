# frozen_string_literal: true

# Starts Ractors that allocate, sleep, start threads and make symbols in parallel with the main one. Where
# STRESS_COMPACTION is set, that compacts the heap meanwhile. It lets them finish, and collects them.
# Hooks then run at once on several threads with no shared GVL; every Ractor must return the right answer.
require_relative "../program"

exit 77 unless defined?(Ractor)
Warning[:experimental] = false

def work(count) = Array.new(count) { |i| i.to_s }.sum(&:size)
def result_of(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take

COUNT = 20_000
EXPECTED = work(COUNT)

# Before 4.0, threads and new methods in Ractors hang or crash Ruby, unprofiled too.
def busy_and_idle
  sleep 0.012 if RUBY_VERSION >= "3.3"
  if RUBY_VERSION >= "4"
    Thread.new { Class.new { define_method(:"made_#{rand(1 << 30)}") { sleep 0.01 } }.then { call_own(_1) } }.join
  end
  work(COUNT)
end

def call_own(klass) = klass.new.send(klass.instance_methods(false).first)

repeat do
  ractors = Array.new(3) { |id| Ractor.new(name: "worker #{id}") { busy_and_idle } }
  GC.compact if ENV.key?("STRESS_COMPACTION")
  results = [work(COUNT), *ractors.map { |ractor| result_of(ractor) }]
  abort "wrong answers: #{results}" unless results.all?(EXPECTED)
  ractors.clear
  GC.start
end

puts "ok"
