# frozen_string_literal: true

# A Rails application of apps/, in one twin for each contender. It is called directly or served by Puma's five threads.
ENV["RAILS_ENV"] = "production"
require_relative "contenders"
require_relative "twin"

NAME, SERVER = ARGV.shift(2)
CONTENDERS = {
  none: UNPROFILED[:none], control: UNPROFILED[:none], ours: ours(full_rate: false), **peers,
  "ours, with memory": ours(full_rate: false, allocation_enabled: true, heap_enabled: true),
  "datadog, with memory": (datadog(true, heap: true) if peers[:datadog])
}.compact.select { |name, _| name == :none || name.match?(ENV.fetch("BENCH_CONTENDERS", "")) }

require_relative "apps/#{NAME}"
require "puma"
require "puma/server"

THREADS = 5
TURNS = QUICK ? { boot: 1, warm: 0, timed: 2 } : App::TURNS

def call(request)
  method, path = request.split
  status, _, body = Rails.application.call(Rack::MockRequest.env_for("http://localhost#{path}", method:))
  body.each(&:itself)
  body.close if body.respond_to?(:close)
  abort "#{request} gave #{status}" unless status.between?(200, 299)
end

# Without its extension, nio4r makes Puma's reactor spin.
def start_puma
  server = Puma::Server.new(Rails.application, nil, min_threads: THREADS, max_threads: THREADS, queue_requests: false)
  server.add_tcp_listener("127.0.0.1", 0).addr[1].tap { server.run }
end

def fetch(port, request)
  answer = TCPSocket.open("127.0.0.1", port) do |socket|
    socket.write("#{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
    socket.read
  end
  abort "#{request} gave #{answer.lines.first}" unless answer.start_with?("HTTP/1.1 20")
end

# Keeps all of Puma's threads busy, and returns the latencies.
def load_puma(port, requests)
  queue = Queue.new(requests).close
  clients = Array.new(THREADS) { Thread.new { Enumerator.produce { queue.pop }.lazy.take_while(&:itself).map { |it| wall_of { fetch(port, it) } }.to_a } }
  clients.flat_map(&:value)
end

def answer(question, turn = nil)
  case question
  when "port" then start_puma
  when "call" then App.requests(turn).map { |request| wall_of { call(request) } }
  else Collector.stats.slice(:overhead_ms, :frames_walked, :frames_reused).merge(objects: GC.stat(:total_allocated_objects))
  end
end

# A twin that is byte for byte its parent runs about half a percent faster than any other, so none is.
def unlike(contender)
  lambda do |&work|
    litter = Array.new(Random.new.rand(3_000)) { "x" * rand(100) }
    contender.call(&work).tap { litter.clear }
  end
end

def start(contender)
  twin = Twin.new(unlike(contender)) { |*question| answer(*question) }
  port = twin.turn { twin.ask(:port) } if SERVER == "puma"
  [twin, ->(turn) { twin.turn { port ? load_puma(port, App.requests(turn)) : twin.ask(:call, turn) } }]
end

# The latencies of each twin.
def take_turns(players, turns)
  latencies = players.transform_values { [] }
  turns.each { |turn| players.to_a.shuffle.each { |name, (_, play)| latencies[name].concat(play.call(turn)) } }
  latencies
end

def readings(players) = players.transform_values { |twin, _| twin.turn { twin.ask(:stats) }.merge(twin.used) }

# The first turns are not timed: a twin copies the pages that it writes to, and its profiler fills its caches.
def round(order)
  players = order.to_h.transform_values { |contender| start(contender) }
  take_turns(players, TURNS[:boot]...(first = TURNS[:boot] + TURNS[:warm]))
  before = readings(players)
  latencies = take_turns(players, first...(first + TURNS[:timed]))
  after = readings(players).each_key { |name| players[name].first.finish }
  after.to_h { |name, last| [name, { latencies: latencies[name], **last.merge(before[name]) { |_, to, from| to - from } }] }
end

srand(1)
TURNS[:boot].times { |turn| App.requests(turn).each { |request| call(request) } }
GC.start
Twin.pin(0)
# Two like processes can differ by percents for as long as they live, so each round has new ones.
rounds = Array.new(ROUNDS) { round(CONTENDERS.to_a.shuffle) }
report(**CONTENDERS.keys.to_h { |name| [name, rounds.map { |round| round[name] }] })
