# frozen_string_literal: true

# Starts Ractors that allocate in parallel with the main one, lets them finish, and collects them.
# Hooks then run at once on several threads with no shared GVL; every Ractor must return the right answer.
require_relative "../program"

exit 77 unless defined?(Ractor)
Warning[:experimental] = false

def work(count) = Array.new(count) { |i| i.to_s }.sum(&:size)
def result_of(ractor) = ractor.respond_to?(:value) ? ractor.value : ractor.take

COUNT = 20_000
EXPECTED = work(COUNT)

repeat do
  ractors = Array.new(3) { Ractor.new { work(COUNT) } }
  results = [work(COUNT), *ractors.map { |ractor| result_of(ractor) }]
  abort "wrong answers: #{results}" unless results.all?(EXPECTED)
  ractors.clear
  GC.start
end

puts "ok"
