# frozen_string_literal: true

require "rubygems/package"
require "tmpdir"
require_relative "support/rubies"
require_relative "support/workspace"

def gemspec = Gem::Specification.load("datadog-profiling.gemspec").dup

def write_gem(spec, from:)
  path = File.join(File.expand_path(ENV.fetch("PKG", "pkg")), spec.file_name)
  FileUtils.mkdir_p(File.dirname(path))
  Dir.chdir(from) { Gem::Package.build(spec, false, false, path) }
  puts "Wrote #{path}"
end

# Builds with that Ruby, without the hooks for specs.
def build_binary(ruby, folder)
  script = "CargoBuild.build(ARGV[0], target: ARGV[1])"
  sh({ "RUBYOPT" => nil }, ruby, "-r./ext/datadog_profiling/cargo_build", "-e", script, folder, Workspace::TARGET,
     verbose: false)
  binary = File.join(folder, CargoBuild::BINARY)
  ties = IO.popen(["readelf", "--dynamic", binary], &:read).lines.grep(/libruby|RPATH|RUNPATH/)
  abort "#{binary} would work with one installation of Ruby only:\n#{ties.join}" unless ties.empty?
  binary
end

def oldest_glibc(binaries)
  versions = IO.popen(["readelf", "--version-info", *binaries], &:read).scan(/Name: GLIBC_([\d.]+)/).flatten
  versions.max_by { |version| Gem::Version.new(version) }
end

desc "Build the source gem into pkg/"
task(:package) { write_gem(gemspec, from: ".") }

namespace :package do
  desc "Build the precompiled x86_64-linux gem into pkg/, with a binary for each supported Ruby"
  task :native do
    abort "This gem is built on x86-64 Linux with glibc." unless RUBY_PLATFORM.match?(/\Ax86_64-linux(-gnu)?\z/)
    abort "Missing Ruby #{Rubies.missing.join(", ")}: run bin/test --all-rubies --setup-only" if Rubies.missing.any?

    Dir.mktmpdir do |stage|
      spec = gemspec
      spec.files.grep_v(%r{\A(ext/|Cargo\.)}).each do |path|
        FileUtils.mkdir_p(File.dirname(File.join(stage, path)))
        FileUtils.cp(path, File.join(stage, path), preserve: true)
      end
      binaries = Rubies.installed.map { |series, ruby| build_binary(ruby, "#{stage}/lib/datadog_profiling/#{series}") }

      spec.extensions = []
      spec.files = Dir.glob("**/*", base: stage).select { |path| File.file?(File.join(stage, path)) }
      spec.platform = "x86_64-linux"
      # Later Rubies get the source gem.
      spec.required_ruby_version = [">= #{Rubies::SERIES.first}", "< #{Rubies::SERIES.last.succ}.dev"]
      spec.metadata = spec.metadata.merge("oldest_glibc" => oldest_glibc(binaries))
      write_gem(spec, from: stage)
      puts "It needs glibc #{spec.metadata["oldest_glibc"]} or later."
    end
  end
end
