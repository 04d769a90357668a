# frozen_string_literal: true

require_relative "../../ext/datadog_profiling/cargo_build"

# Where the tasks build.
module Workspace
  TARGET = File.expand_path(ENV.fetch("CARGO_TARGET_DIR", "target"), CargoBuild::ROOT)
  BINARY = "lib/datadog_profiling/#{CargoBuild::RUBY_SERIES}/#{CargoBuild::BINARY}".freeze

  def self.cargo(*arguments, target: TARGET, env: {}) = CargoBuild.cargo(*arguments, target:, env:)
end
