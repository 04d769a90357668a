# frozen_string_literal: true

require_relative "rubies"
require_relative "workspace"

# The specifications of the gems that make a release.
module GemSpecs
  CPUS = %w[x86_64 aarch64].freeze

  class << self
    def source = Gem::Specification.load(File.join(CargoBuild::ROOT, "datadog-profiling.gemspec")).dup

    # Not `-linux-gnu`, which the RubyGems and Bundler of Ruby 3.1 mistake for another name.
    def precompiled(cpu)
      source.tap do |spec|
        spec.platform = "#{cpu}-linux"
        spec.extensions = []
        spec.files = spec.files.grep_v(%r{\A(ext/|Cargo\.)})
        # Later Rubies get the source gem.
        spec.required_ruby_version = [">= #{Rubies::SERIES.first}", "< #{Rubies::SERIES.last.succ}.dev"]
      end
    end

    # A `-linux` gem counts for musl too, unless there is a closer one. So this is the source gem under that name.
    def musl(cpu)
      source.tap do |spec|
        spec.platform = "#{cpu}-linux-musl"
        # Earlier ones would offer it to glibc too.
        spec.required_rubygems_version = ">= 3.3.22"
      end
    end
  end
end
