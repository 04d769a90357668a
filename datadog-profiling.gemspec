# frozen_string_literal: true

# Read and not required: Bundler evaluates this file from another folder than the one that the gem may load from.
version = File.read(File.join(__dir__, "lib/datadog_profiling/version.rb"))[/VERSION = "(.+)"/, 1]

Gem::Specification.new do |spec|
  spec.name = "datadog-profiling"
  spec.version = version
  spec.authors = ["The datadog-profiling authors"]
  spec.summary = "A continuous profiler for Ruby that is cheap enough to leave on in production"
  spec.description = "Samples CPU, wall time, allocations, the live heap, GC and GVL waits by endpoint, and writes " \
                     "pprof to a folder, Datadog, Pyroscope or OTLP. An independent project, not made by Datadog."
  spec.license = "MIT"
  spec.required_ruby_version = ">= 3.1"
  spec.metadata["rubygems_mfa_required"] = "true"

  patterns = %w[Cargo.{toml,lock} LICENSE README.md docs/*.md exe/* ext/**/* lib/**/*.rb sig/**/*.rbs]
  spec.files = Dir.glob(patterns, base: __dir__).select { |path| File.file?(File.join(__dir__, path)) }
  spec.bindir = "exe"
  spec.executables = spec.files.grep(%r{\Aexe/}) { |path| File.basename(path) }
  spec.extensions = ["ext/datadog_profiling/extconf.rb"]
end
