# frozen_string_literal: true

require "rspec/core"
require_relative "testing"
require_relative "rspec/hooks"
require_relative "rspec/matchers"

module DatadogProfiling
  # Profiles examples, and holds code to budgets for allocations and queries.
  module RSpec
    ::RSpec.configure do |config|
      config.add_setting :profiling_output_dir, default: "tmp/profiles/rspec"
      config.add_setting :allocation_baseline_path, default: "spec/allocation_baselines.json"
      config.backtrace_exclusion_patterns << %r{/lib/datadog_profiling(\.rb|/rspec/|/testing/)}
    end

    # After any `config.include`, RSpec defines modules and constants for each example, which slows short ones by 15%.
    ::RSpec::Core::ExampleGroup.include(Matchers)

    SUITE = Testing::Suite.new("rspec", "DD_PROFILING_RSPEC_ENABLED") { ::RSpec.configuration.profiling_output_dir }
    Hooks.install
  end
  private_constant :RSpec
end
