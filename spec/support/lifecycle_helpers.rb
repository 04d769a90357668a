# frozen_string_literal: true

# For the specs of how profiling begins and ends. Their programs have the names of Stress::PRELUDE.
module LifecycleHelpers
  # The gem is loaded, and off unless `env` says otherwise.
  def start_program(source, flags: [], **options)
    start_ruby(Stress::PRELUDE + source, flags: ["-rdatadog-profiling", *flags], **options)
  end

  def run_program(source, check: true, **options) = start_program(source, **options).wait(check:)

  # Seconds of CPU time under a top-level method.
  def seconds_in(name, samples) = samples.under("Object##{name}").total / 1e9
end
