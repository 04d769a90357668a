# frozen_string_literal: true

# Forks a child for each job and ends it with `exit!`, as Resque does. Gives CPU milliseconds a job.
require "tmpdir"
require_relative "contenders"

JOBS = QUICK ? 3 : 40
CROWD = QUICK ? 100 : 100_000

def children_cpu = Process.times.then { |times| times.cutime + times.cstime }

def job_cost(ending)
  before = children_cpu
  JOBS.times { Process.wait(fork { send(ending, true) }) }
  (children_cpu - before) * 1000 / JOBS
end

# The whole job, and what it costs beyond one that delivers nothing because it leaves by Ruby's own `exit!`.
def job_costs
  # A collection that is nearly due, and `malloc`'s merging of what it frees, would be done again by each job.
  GC.start
  String.new(capacity: 100_000)
  job_cost(:exit!)
  whole = job_cost(:exit!)
  [whole, whole - job_cost(Collector.running? ? :datadog_profiling_exit! : :exit!)]
end

# A worker starts the profiler once. One that did it every round would have YJIT compile the start again in each job.
def in_new_worker(contender)
  lambda do |&work|
    IO.popen("-") { |pipe| pipe ? JSON.parse(pipe.read) : puts(JSON.generate(contender.call(&work))) }
  end
end

Dir.mktmpdir do |folder|
  Dir.mkdir(crowded = "#{folder}/crowded")
  CROWD.times { |n| File.write(format("#{crowded}/datadog-profiling-20260101T000000.%06dZ-1-00000000.pprof", n), "") }
  folders = { ours: "#{folder}/new", "ours, beside #{CROWD} files": crowded }
  profiled = folders.transform_values { ours(full_rate: false, output_dir: _1, output_max_size: "1GB") }
  report(**alternate(UNPROFILED.merge(profiled).transform_values { in_new_worker(_1) }) { job_costs })
end
