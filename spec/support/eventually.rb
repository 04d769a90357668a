# frozen_string_literal: true

# Waits for a condition, where a fixed sleep would be either slow or flaky.
module Eventually
  module_function

  # Returns the block's first truthy value.
  def eventually(what = "the condition", timeout: 30)
    deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + timeout
    until (value = yield)
      raise "gave up on #{what} after #{timeout} s" if Process.clock_gettime(Process::CLOCK_MONOTONIC) > deadline

      sleep 0.02
    end
    value
  end
end
