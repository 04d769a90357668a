# frozen_string_literal: true

# Forks from the main thread and from a worker while other threads allocate; each child forks again.
# Every child must compute the right answer and exit promptly, with or without its at_exit hooks.
require_relative "../program"

exit 77 unless Process.respond_to?(:fork)

def work = Array.new(5_000) { |i| i.to_s * 20 }.sum(&:size)
EXPECTED = work

def succeeded?(pid) = status_of(pid).success?

def fork_family(run_exit_hooks:)
  child = fork do
    grandchild = fork { exit!(work == EXPECTED) }
    good = Thread.new { work }.value == EXPECTED && succeeded?(grandchild)
    run_exit_hooks ? exit(good) : exit!(good)
  end
  abort "a child failed" unless succeeded?(child)
end

busy = Array.new(2) do
  Thread.new do
    while now < DEADLINE
      abort "wrong answer in the parent" unless work == EXPECTED
      Thread.pass
    end
  end
end

repeat do
  [true, false].each do |run_exit_hooks|
    fork_family(run_exit_hooks:)
    Thread.new { fork_family(run_exit_hooks:) }.join
  end
end

busy.each(&:join)
puts "ok"
