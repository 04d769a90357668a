# frozen_string_literal: true

# Builds the extension with cargo and writes a Makefile that installs it. A profiler must not fail a deployment, so when
# the build cannot be done the Makefile installs the reason, which the gem reports when it is asked to start.

require "tmpdir"
require_relative "cargo_build"

def build(folder)
  raise CargoBuild::Error, "it needs CRuby, and this is #{RUBY_ENGINE}" unless RUBY_ENGINE == "ruby"
  raise CargoBuild::Error, "it does not run on Windows" if Gem.win_platform?

  shared = ENV.fetch("CARGO_TARGET_DIR", "")
  return CargoBuild.build(folder, target: File.expand_path(shared)) unless shared.empty?

  # Hundreds of megabytes, which should not stay in an image. Not under /tmp, which is often mounted noexec.
  Dir.mktmpdir("target", Dir.pwd) { |target| CargoBuild.build(folder, target:) }
end

output = File.expand_path("output")
FileUtils.rm_rf(output)
FileUtils.mkdir_p(output)

begin
  build(output)
rescue CargoBuild::Error, SystemCallError => e
  rust = File.read(File.join(CargoBuild::ROOT, "Cargo.toml"))[/^rust-version = "(.+)"/, 1]
  reason = "it was not built when the gem was installed, because #{e.message}. Building needs Rust #{rust} or later, " \
           "a C compiler, libclang and Ruby's headers. Install the gem again with those, or use the precompiled gem"
  abort "datadog-profiling: #{reason}." if ARGV.include?("--strict")

  warn "datadog-profiling: #{reason}."
  File.write(File.join(output, "not_built.txt"), reason)
end

# RubyGems looks for the definition of sitearchdir, and passes its own.
File.write("Makefile", <<~MAKE)
  sitearchdir = #{RbConfig::CONFIG.fetch("sitearchdir")}

  all:
  clean:
  install:
  \tmkdir -p "$(DESTDIR)$(sitearchdir)/datadog_profiling"
  \tcp output/* "$(DESTDIR)$(sitearchdir)/datadog_profiling"
  \trm -r output
MAKE
