# frozen_string_literal: true

# Two threads that pass one byte back and forth, so that the GVL changes hands all the time.
require_relative "contenders"

OUT, BACK = Array.new(2) { IO.pipe }

def exchange = 10.times { OUT.last.write("x") && BACK.first.read(1) }

Thread.new { loop { BACK.last.write(OUT.first.read(1)) } }
steps = times_in(0.01) { exchange }
times = alternate({ "empty hooks": ours(:empty_handler), ours:, **peers }) do
  (steps * 3).times { exchange }
  process_cpu_of { steps.times { exchange } }
end
report(**times)
