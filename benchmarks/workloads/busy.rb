# frozen_string_literal: true

# A busy thread 200 frames deep, beside as many idle threads as the argument says.
require_relative "contenders"

def fibonacci(number) = number < 2 ? number : fibonacci(number - 1) + fibonacci(number - 2)

idle = Integer(ARGV.shift)
idle_threads(idle)

contenders = { "empty handler": ours(:empty_handler), ours:, **peers }
if idle.zero?
  contenders.merge!("ours, no frame reuse": ours(:no_frame_reuse), "ours, waking the recorder": ours(:wake_on_enqueue),
                    "ours, with native frames": ours(native_frames: true),
                    "ours, with exceptions": ours(exception_enabled: true),
                    "ours, fallback": ours(private_vm_access: false))
end
dive(180) do
  steps = times_in(QUICK ? 0.01 : 0.03) { fibonacci(15) }
  times = alternate(contenders) do
    (steps * 2).times { fibonacci(15) }
    process_cpu_of { steps.times { fibonacci(15) } }
  end
  report(**times)
end
