# frozen_string_literal: true

# Times one operation on a stack of 200 frames whose top five differ from one call to the next.
require_relative "contenders"

COLD = ARGV.shift == "cold"
CALLS = COLD || QUICK ? 4 : 400

# Distinct methods in distinct classes, with a block and a C method in every ten frames.
def chain(name, length, last)
  length.downto(1).reduce(last) do |callee, index|
    body = (index % 8).zero? ? "[1].cycle(1) { return @callee.call(&block) }" : "@callee.call(&block)"
    klass = Class.new { def initialize(callee) = @callee = callee }
    klass.class_eval("def call(&block)\n#{"@line = 1\n" * 4}#{body}\nend", "#{name}_#{index}.rb") # rubocop:disable Style/EvalWithLocation
    Object.const_set("#{name}#{index}", klass).new(callee)
  end
end

LEAF = Class.new { def call = yield }.new
TOPS = %w[Left Right].map { |name| chain(name, 5, LEAF) }.freeze

def at_top(call, operation, cold)
  TOPS[call & 1].call { operation == :depth ? caller_locations(0).size + 1 : Lab.time(operation, cold) }
end

# For `:depth` it is the mean number of frames, by Ruby's own count, that the other operations walk.
def mean(operation)
  2.times { |call| at_top(call, operation, false) }
  total = 0
  CALLS.times { |call| total += at_top(call, operation, COLD) }
  total.fdiv(CALLS)
end

def one_round
  nothing = mean(:nothing)
  times = { sample: mean(:sample) - nothing, rb_profile_frames: mean(:rb_profile_frames) - nothing }
  Lab.switch(:no_frame_reuse, true)
  times.merge(without_reuse: mean(:sample) - nothing, frames: mean(:depth))
ensure
  Lab.switch(:no_frame_reuse, false)
end

def rounds_at(depth, count) = dive(depth) { Array.new(count) { one_round } }

ours(:empty_handler, overhead_target_percentage: 20).call do
  chain("Trunk", 136, LEAF).call do
    rounds = rounds_at(200 - rounds_at(0, 1).first[:frames].round, ROUNDS)
    report(**rounds.first.keys.to_h { |name| [name, rounds.map { |round| round[name] }] })
  end
end
