# frozen_string_literal: true

require "shellwords"
require_relative "support/mac_check"
require_relative "support/workspace"

# Not the `rspec` executable, which may belong to another Ruby. RSpec has a default path only under that name.
def rspec(*arguments, env: {})
  runner = ["-rrspec/core", "-e", "$0 = 'rspec'; RSpec::Core::Runner.invoke", "--"]
  sh(env, RbConfig.ruby, *runner, *arguments, *ENV.fetch("SPEC", "").shellsplit, verbose: false)
end

desc "Run the specs. SPEC holds more arguments for RSpec"
task(spec: :compile) { rspec }

desc "Run the long tests that CI leaves out"
task soak: :compile do
  rspec "--exclude-pattern", "", "--default-path", "spec/soak", "-I", "spec", "--format", "documentation"
end

desc "Run the benchmarks"
task(bench: :compile) { rspec "--default-path", "benchmarks", "-I", "spec", "--order", "defined" }

namespace :bench do
  desc "Run each benchmark for an instant, to show that it still works"
  task(quick: :compile) { rspec "--default-path", "benchmarks", "-I", "spec", env: { "BENCH_QUICK" => "1" } }
end

namespace :cargo do
  desc "Run the Rust tests"
  task(:test) { Workspace.cargo("test", "--workspace", "--exclude", "datadog_profiling") }

  desc "Check that the extension compiles for macOS"
  task macos: :compile do
    abort "Missing Rust for macOS: run bin/test --all-rubies --setup-only" unless Cross.rust?(MacCheck::TARGET)
    MacCheck.run
  end

  desc "Model-check the lock-free code"
  task :loom do
    # Other flags would invalidate all that the main target folder holds.
    env = { "RUSTFLAGS" => "--cfg loom", "CARGO_PROFILE_RELEASE_OPT_LEVEL" => "0" }
    Workspace.cargo("test", "--package", "concurrency", "--lib", "loom",
                    target: File.join(Workspace::TARGET, "loom"), env:)
  end
end
