# frozen_string_literal: true

# For the specs of the sampler.
module SamplingHelpers
  FIXTURES = File.expand_path("../sampling/fixtures", __dir__)
  RUBY = Gem::Version.new(RUBY_VERSION)
  JIT_FLAGS = (RUBY >= Gem::Version.new("3.3") && defined?(RubyVM::YJIT) ? ["--yjit"] : []).freeze

  # The settings that lead to each way of sampling.
  MODES = {
    "by default" => {},
    "without signals" => { "DD_PROFILING_NO_SIGNALS_WORKAROUND_ENABLED" => "true" },
    "with public calls only" => { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => "false" }
  }.freeze

  def self.gvl_events? = RUBY >= Gem::Version.new("3.2")

  def self.allocation_hook? = !RUBY_VERSION.match?(/\A3\.2\.[012]\z/)

  # Runs source that has the names of fixtures/prelude.rb, profiled unless `env` says otherwise.
  def run_sampled(source, env: {}, flags: JIT_FLAGS, **options)
    run_profiled(source, env:, flags: [*flags, "-r#{FIXTURES}/prelude"], **options)
  end

  def run_fixture(name, **options) = run_sampled("load #{File.join(FIXTURES, name).dump}", **options)

  def fast_mode = RUBY >= Gem::Version.new("3.3.4") ? "signal" : "safe-point"
end

RSpec.configure { |config| config.include SamplingHelpers }
