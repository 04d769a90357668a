# frozen_string_literal: true

# Jumps between continuations, each of which overwrites the whole stack with a deeper or shallower one.
# A tick in the middle of that copy must change no result.
require_relative "../program"

$VERBOSE = nil
require "continuation"

def plain(depth, &) = depth.zero? ? yield : plain(depth - 1, &)

# Frames of three sizes, so that one of them lines up with the numbers below.
(8..10).each do |size|
  Object.class_eval("def padded_#{size}(&) = (#{Array.new(size) { "local_#{_1} = " }.join}plain(rand(200), &))")
end

# Where a frame of the other stack had its link and its flags, this one has numbers that could pass for them.
def numbered(depth, &block)
  ["text", 4096, 1_700_000_000, "text", 4096, 1_700_000_000, "text", 4096, 1_700_000_000, "text", 4096, 1_700_000_000,
   depth.zero? ? block.call : numbered(depth - 1, &block)].last
end

def jumps(count)
  made = 0
  again = nil
  numbered(100) { callcc { |continuation| again = continuation } }
  made += 1
  send("padded_#{rand(8..10)}") { again.call } if made < count
  made
end

repeat { abort "a jump was lost" unless jumps(200) == 200 }

puts "ok"
