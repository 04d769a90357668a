# frozen_string_literal: true

require "rspec/core"
require_relative "../datadog_profiling"
require_relative "rspec/matchers"
require_relative "rspec/suite"

module DatadogProfiling
  # Profiles examples, and holds code to allocation budgets.
  module RSpec
    ::RSpec.configure do |config|
      config.add_setting :profiling_output_dir, default: "tmp/profiles/rspec"
      config.add_setting :allocation_baseline_path, default: "spec/allocation_baselines.json"
      config.include Matchers

      suite = Suite.new(config)
      config.around { |example| suite.run(example) }
      config.after(:suite) { suite.finish }
    end
  end
  private_constant :RSpec
end
