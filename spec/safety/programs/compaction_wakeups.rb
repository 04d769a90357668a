# frozen_string_literal: true

# Threads wake from their sleep while the heap is compacted. Objects that moved must keep their own variables.
require_relative "../program"

begin
  GC.compact
rescue NotImplementedError, NoMethodError
  exit 77
end

def tagged(number) = (+"s").tap { _1.instance_variable_set(:@number, number) && _1.object_id }

# Spreads the Thread objects over pages that compaction will protect.
pinned = {}.compare_by_identity
filler = Array.new(150_000) { |i| Object.new.tap { pinned[_1] = true if (i % 100).zero? } }
100.times do
  filler << Array.new(1_500) { Object.new }
  Thread.new { loop { sleep(rand * 0.2) } }
end
filler = nil

(6 * SECONDS).ceil.times do
  GC.start
  kept = Array.new(250_000) { |i| (i % 3).zero? ? tagged(i) : Object.new }.each_slice(3).map(&:first)
  sleep(0.01)
  GC.compact
  intact = kept.each_with_index.all? { |text, i| text.instance_variable_get(:@number) == 3 * i }
  abort "a string has another's variable" unless intact
end

puts "ok"
