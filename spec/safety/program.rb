# frozen_string_literal: true

# What the programs in programs/ share. Each is an application that runs for STRESS_SECONDS with the profiler in
# RUBYOPT. It exits with 0 if it was unharmed, and with 77 if this Ruby lacks what it needs.

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

SECONDS = Float(ENV.fetch("STRESS_SECONDS", 2))
DEADLINE = now + SECONDS

# How long a child may take before it counts as hung. It allows for a busy machine.
HUNG = 30

# Runs the block until the deadline, and at least once.
def repeat
  yield
  yield while now < DEADLINE
end

# The status of a child, which must end.
def status_of(pid, what = "child #{pid}")
  Process.detach(pid).join(HUNG)&.value or begin
    Process.kill(:KILL, pid)
    abort "#{what} hung"
  end
end

# Uses this much CPU time.
def burn(seconds)
  finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
  Array.new(500, &:to_s) while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
end
