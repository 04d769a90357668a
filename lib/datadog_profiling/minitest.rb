# frozen_string_literal: true

require "minitest"
require_relative "testing"
require_relative "minitest/assertions"
require_relative "minitest/expectations"
require_relative "minitest/hooks"

module DatadogProfiling
  # Profiles tests, and holds code to budgets for allocations and queries.
  module Minitest
    # Extends ::Minitest.
    module Configuration
      attr_accessor :profiling_output_dir, :allocation_baseline_path
    end

    ::Minitest.extend(Configuration)
    ::Minitest.profiling_output_dir = "tmp/profiles/minitest"
    ::Minitest.allocation_baseline_path = "test/allocation_baselines.json"

    SUITE = Testing::Suite.new("minitest", "DD_PROFILING_MINITEST_ENABLED") { ::Minitest.profiling_output_dir }
    ::Minitest::Test.include(Assertions, Hooks)

    ::Minitest.after_run { SUITE.finish($stderr) }
    # A runner that calls Minitest.run itself has no `after_run`. A forked worker leaves the summary to its parent.
    Process.pid.then { |pid| at_exit { SUITE.finish($stderr) if Process.pid == pid } }
  end
  private_constant :Minitest
end
