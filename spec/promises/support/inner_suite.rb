# frozen_string_literal: true

# Runs a user's specs in the example's folder.
module InnerSuite
  RSPEC = [RbConfig.ruby, "-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--", "--format", "json"].freeze

  # The failure message of each example, or nil, by description.
  def failures(source, env: {})
    path = scratch_file("a_spec.rb", %(require "datadog_profiling/rspec"\n#{source}))
    run = run_command(*RSPEC, path, env:, chdir: scratch, check: false)
    raise run.inspect if run.json[:examples].empty?

    run.json[:examples].to_h { |example| [example[:description], example.dig(:exception, :message)] }
  end
end
