# frozen_string_literal: true

require "rubygems/package"
require "tmpdir"
require_relative "support/binary"
require_relative "support/cross"
require_relative "support/gem_specs"

def write_gem(spec, from: ".")
  path = File.join(File.expand_path(ENV.fetch("PKG", "pkg")), spec.file_name)
  FileUtils.mkdir_p(File.dirname(path))
  Dir.chdir(from) { Gem::Package.build(spec, false, false, path) }
  puts "Wrote #{path}"
end

# Builds with that Ruby, without the hooks for specs.
def build_binary(ruby, folder, cpu)
  Cross.precompiled(cpu) => { env:, target:, link: }
  sh({ **env, "RUBYOPT" => nil }, ruby, "-r./ext/datadog_profiling/cargo_build", "-e",
     "CargoBuild.build(ARGV[0], target: ARGV[1], link: ARGV[2..])", folder, target, *link, verbose: false)
  Binary.new(File.join(folder, CargoBuild::BINARY)).tap do |binary|
    faults = binary.faults(cpu)
    abort "The #{cpu} binary for Ruby #{File.basename(folder)} is unfit: #{faults.join("; ")}." if faults.any?
  end
end

def write_precompiled_gem(cpu, stage)
  spec = GemSpecs.precompiled(cpu)
  spec.files.each do |path|
    FileUtils.mkdir_p(File.dirname(File.join(stage, path)))
    FileUtils.cp(path, File.join(stage, path), preserve: true)
  end
  binaries = Rubies.installed.map { |series, ruby| build_binary(ruby, "#{stage}/lib/datadog_profiling/#{series}", cpu) }

  spec.files = Dir.glob("**/*", base: stage).select { |path| File.file?(File.join(stage, path)) }
  spec.metadata = spec.metadata.merge("oldest_glibc" => binaries.map(&:glibc).max.to_s)
  write_gem(spec, from: stage)
end

desc "Build the source gem into pkg/"
task(:package) { write_gem(GemSpecs.source) }

namespace :package do
  desc "Build the gems for Linux into pkg/: for each processor a precompiled one, and the source gem for musl"
  task native: GemSpecs::CPUS

  GemSpecs::CPUS.each do |cpu|
    desc "Build the gems for Linux on #{cpu}"
    task cpu do
      abort "These gems are built on x86-64 Linux with glibc." unless RUBY_PLATFORM.match?(/\Ax86_64-linux(-gnu)?\z/)
      abort "Missing Ruby #{Rubies.missing.join(", ")}: run bin/test --all-rubies --setup-only" if Rubies.missing.any?
      abort "Missing the tools for #{cpu}: run bin/test --soak --setup-only" unless Cross.precompiled(cpu)

      Dir.mktmpdir { |stage| write_precompiled_gem(cpu, stage) }
      write_gem(GemSpecs.musl(cpu))
    end
  end
end
