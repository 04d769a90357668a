# frozen_string_literal: true

# A Rails application of apps/, in one twin for each contender. It is called directly, or served by Puma.
ENV["RAILS_ENV"] = "production"
require_relative "contenders"
require_relative "serving"
require_relative "twin"

NAME, SERVER, SETTINGS = ARGV.shift(3)

def without_integrations(contender)
  lambda do |&work|
    DatadogProfiling.const_get(:Integrations).singleton_class.prepend(Module.new { def install(_) = nil })
    contender.call(&work)
  end
end

def contenders
  plain = ours(full_rate: false)
  return { ours: plain, "ours, without integrations": without_integrations(plain), **peers } if SETTINGS == "defaults"

  { ours: ours(full_rate: false, allocation_enabled: true, heap_enabled: true),
    datadog: (datadog(true, heap: true) if peers[:datadog]) }.compact
end

CONTENDERS = { **UNPROFILED, control: UNPROFILED[:none], **contenders }.freeze
require_relative "apps/#{NAME}"
TURNS = QUICK ? { boot: 1, warm: 0, timed: 2 } : App::TURNS

def answer(question, turn = nil)
  case question
  when "port" then Serving.start_puma
  when "call" then Serving.call(App.requests(turn))
  else Collector.stats.slice(:overhead_ms, :frames_walked, :frames_reused).merge(gc: GC.total_time)
  end
end

# A twin that is byte for byte its parent runs about half a percent faster than any other, so none is.
def unlike(contender)
  lambda do |&work|
    litter = Array.new(Random.new.rand(3_000)) { "x" * rand(100) }
    contender.call(&work).tap { litter.clear }
  end
end

# A twin, and the way to give it a turn.
def start(contender)
  twin = Twin.new(unlike(contender)) { |*question| answer(*question) }
  port = twin.turn { twin.ask(:port) } if SERVER == "puma"
  [twin, ->(turn) { twin.turn { port ? Serving.load_puma(port, App.requests(turn)) : twin.ask(:call, turn) } }]
end

# Returns the latencies of each.
def take_turns(players, first, count)
  latencies = players.transform_values { [] }
  (first...(first + count)).each do |turn|
    players.to_a.shuffle.each { |name, (_, play)| latencies[name].concat(play.call(turn)) }
  end
  latencies
end

def readings(players) = players.transform_values { |twin, _| twin.turn { twin.ask(:stats) }.merge(twin.used) }

def timed(players, first)
  before = readings(players)
  latencies = take_turns(players, first, TURNS[:timed])
  readings(players).to_h do |name, after|
    [name, { latencies: latencies[name], **after.merge(before[name]) { |_, to, from| to - from } }]
  end
end

# The first turns are not timed: a twin copies the pages that it writes to, and its profiler fills its caches.
def round
  players = CONTENDERS.to_a.shuffle.to_h.transform_values { |contender| start(contender) }
  take_turns(players, TURNS[:boot], TURNS[:warm])
  timed(players, TURNS[:boot] + TURNS[:warm]).tap { players.each_value { |twin, _| twin.finish } }
end

srand(1)
TURNS[:boot].times { |turn| Serving.call(App.requests(turn)) }
GC.start
Twin.pin(0)
# Two like processes can differ by percents for as long as they live, so each round has new ones.
rounds = Array.new(ROUNDS) { round }
report(**CONTENDERS.keys.to_h { |name| [name, rounds.map { |round| round[name] }] })
