# frozen_string_literal: true

require_relative "stress"

# What the long tests share.
module Soak
  # SOAK_SCALE=0.1 runs them for a tenth of the time.
  SCALE = Float(ENV.fetch("SOAK_SCALE", 1))
  RAPID_TICKS = "-r#{File.expand_path("../soak/rapid_ticks", __dir__)}".freeze

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  # Prints a figure under the example's name.
  def figure(text) = RSpec.configuration.reporter.message("    #{text}")

  def median(numbers) = numbers.sort[numbers.size / 2]
end
