# frozen_string_literal: true

# One call that stays in its loop for many intervals.
require_relative "contenders"

rounds = 1_000 * times_in(0.04) { spin(1_000) }
times = alternate({ ours:, "ours, fallback": ours(private_vm_access: false), **peers }) do
  spin(rounds)
  process_cpu_of { spin(rounds) }
end
report(**times)
