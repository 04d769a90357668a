# frozen_string_literal: true

require_relative "../datadog_profiling"
require_relative "testing/allocation_budget"
require_relative "testing/baseline_check"
require_relative "testing/n_plus_one_check"
require_relative "testing/query_budget"
require_relative "testing/suite"

module DatadogProfiling
  # What the support for RSpec and that for Minitest share. It knows neither.
  module Testing
    # Examples change folder, so this is taken beforehand.
    ROOT = Dir.pwd
  end
  private_constant :Testing
end
