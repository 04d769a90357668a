# frozen_string_literal: true

# Forks while many threads go in and out of waits, and so are inside the profiler's hooks without the GVL.
# Each child removes those hooks as it exits, and must not wait for a lock that one of the lost threads held.
require_relative "../program"

Array.new(16) { Thread.new { sleep 0.0001 while now < DEADLINE } }

repeat do
  Array.new(4) { fork { nil } }.each { |child| abort "a child failed" unless status_of(child).success? }
end

puts "ok"
