# frozen_string_literal: true

# Forks a child for each job and ends it with `exit!`, as Resque does. Gives CPU milliseconds a job.
require "tmpdir"
require_relative "contenders"

JOBS = QUICK ? 3 : 40
CROWD = QUICK ? 100 : 100_000

def children_cpu = Process.times.then { |times| times.cutime + times.cstime }

def job_cost
  before = children_cpu
  JOBS.times { Process.wait(fork { exit!(true) }) }
  (children_cpu - before) * 1000 / JOBS
end

Dir.mktmpdir do |folder|
  Dir.mkdir(crowded = "#{folder}/crowded")
  CROWD.times { |n| File.write(format("#{crowded}/datadog-profiling-20260101T000000.%06dZ-1-00000000.pprof", n), "") }
  folders = { ours: "#{folder}/new", "ours, beside #{CROWD} files": crowded }
  report(**alternate(folders.transform_values { ours(output_dir: _1, output_max_size: "1GB") }) { [job_cost] })
end
