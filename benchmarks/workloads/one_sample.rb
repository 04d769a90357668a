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

def mean_time(operation)
  2.times { |call| TOPS[call].call { Lab.time(operation, false) } }
  total = 0
  CALLS.times { |call| total += TOPS[call & 1].call { Lab.time(operation, COLD) } }
  total.fdiv(CALLS)
end

def one_round
  nothing = mean_time(:nothing)
  times = %i[sample rb_profile_frames].to_h { |operation| [operation, mean_time(operation) - nothing] }
  Lab.switch(:no_frame_reuse, true)
  times.merge(without_reuse: mean_time(:sample) - nothing)
ensure
  Lab.switch(:no_frame_reuse, false)
end

ours(:empty_handler, overhead_target_percentage: 20).call do
  chain("Trunk", 136, LEAF).call do
    depth = TOPS.first.call { [1].map { Lab.walk.first.size }.first } + 3
    rounds = dive(200 - depth - 3) { Array.new(ROUNDS) { one_round } }
    frames = Collector.stats.then { |stats| stats[:frames_walked].fdiv(stats[:cpu_samples] + 1) }
    report(frames:, **rounds.first.keys.to_h { |name| [name, rounds.map { |round| round[name] }] })
  end
end
