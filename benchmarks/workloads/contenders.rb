# frozen_string_literal: true

# What a workload runs under. Each contender wraps a block, and all sample at 100 Hz.
require_relative "../../spec/sampling/fixtures/prelude"
require_relative "datadog_peer"

DatadogPeer.keep_apart if $LOAD_PATH.resolve_feature_path("datadog.rb")

ROUNDS = Integer(ARGV.shift)
QUICK = ENV.key?("BENCH_QUICK")

def process_cpu_of(&) = elapsed(Process::CLOCK_PROCESS_CPUTIME_ID, &)

def installed?(library)
  require library
  true
rescue LoadError
  false
end

def ours(*switches, full_rate: !QUICK, **settings)
  lambda do |&work|
    switches.each { |name| Lab.switch(name, true) }
    Collector.start(output_max_size: "20MB", **settings) or abort "the profiler did not start"
    work.call.tap { abort "the rate backed off, with #{settings}" if full_rate && Collector.stats[:interval_ms] > 10 }
  ensure
    Collector.stop
    switches.each { |name| Lab.switch(name, false) }
  end
end

def stackprof(**options)
  ->(&work) { StackProf.start(raw: true, **options) && work.call.tap { StackProf.stop && StackProf.results } }
end

def vernier(**options)
  ->(&work) { Vernier.start_profile(interval: 10_000, **options).then { work.call.tap { Vernier.stop_profile } } }
end

def datadog(allocations, heap: false)
  ->(&work) { DatadogPeer.start(allocations:, heap:).then { work.call.tap { DatadogPeer.stop } } }
end

# The peers that are installed. stackprof samples either CPU time or allocations.
def peers(allocations: false)
  all = {}
  all[:stackprof] = stackprof(mode: allocations ? :object : :cpu, interval: 10_000) if installed?("stackprof")
  all[:vernier] = vernier(allocation_interval: allocations ? 10_000 : 0) if installed?("vernier")
  all[:datadog] = datadog(allocations) if installed?("datadog") && Datadog::Profiling.supported?
  all
end

UNPROFILED = { none: ->(&work) { work.call } }.freeze

# Runs the block under each contender in turn, in a new order each round, and gathers what it returns.
def alternate(contenders, &)
  contenders = UNPROFILED.merge(contenders)
  results = contenders.transform_values { [] }
  random = Random.new(1)
  ROUNDS.times do
    contenders.to_a.shuffle(random:).each { |name, contender| results[name] << contender.call(&) }
  end
  results
end

def idle_threads(count, depth: 30)
  threads = Array.new(count) { Thread.new { dive(depth) { sleep } } }
  Thread.pass until threads.all?(&:stop?)
end

def dive(depth, &) = depth.zero? ? yield : dive(depth - 1, &)

# How many times the block runs in that much CPU time.
def times_in(seconds, &)
  for_cpu(0.05, &)
  count = 0
  for_cpu(seconds) do
    count += 1
    yield
  end
  count
end
