# frozen_string_literal: true

# Builds the extension with cargo and writes a Makefile that installs it. A profiler must not fail a deployment, so
# whatever goes wrong the Makefile installs the reason, which the gem reports when it is asked to start.

require_relative "cargo_build"

OUTPUT = File.expand_path("output")
LOG = File.expand_path("cargo.log")
# Hundreds of megabytes, which should not stay in an image. Not under /tmp, which is often mounted noexec.
OWN_TARGET = File.expand_path("target")

def build
  raise CargoBuild::Error, "it needs CRuby, and this is #{RUBY_ENGINE}" unless RUBY_ENGINE == "ruby"
  raise CargoBuild::Error, "it does not run on Windows" if Gem.win_platform?

  shared = ENV.fetch("CARGO_TARGET_DIR", "")
  try_to_load(CargoBuild.build(OUTPUT, target: shared.empty? ? OWN_TARGET : File.expand_path(shared), err: LOG))
ensure
  FileUtils.rm_rf(OWN_TARGET)
end

# On a Ruby or a system that the gem has never met, it is better that this process crashes than the application.
def try_to_load(binary)
  command = [RbConfig.ruby, "--disable-gems", "-e", "require ARGV[0]", binary]
  said = IO.popen({ "RUBYOPT" => nil }, command, err: %i[child out], &:read)
  return if Process.last_status.success?

  File.delete(binary)
  raise CargoBuild::Error, "what was built did not load: #{said.scrub.lines.first&.chomp || Process.last_status}"
end

def reason(error, log)
  rust = File.read(File.join(CargoBuild::ROOT, "Cargo.toml"), encoding: "UTF-8")[/^rust-version = "(.+)"/, 1]
  cause = [error.message, *(log[/Unable to find libclang/] || log[/^error(?:\[\w+\])?: (.+?):?$/, 1])].join(": ")
  "it was not built when the gem was installed, because #{cause}. Building needs Rust #{rust} or later, a C " \
    "compiler, libclang and Ruby's headers. Install the gem again with those, or use the precompiled gem"
end

FileUtils.rm_rf([OUTPUT, LOG])
FileUtils.mkdir_p(OUTPUT)

begin
  build
rescue StandardError, NotImplementedError => e
  log = File.exist?(LOG) ? File.read(LOG, encoding: "UTF-8").scrub : ""
  $stderr.write(log, "datadog-profiling: #{reason(e, log)}.\n")
  abort if ARGV.include?("--strict")

  File.write(File.join(OUTPUT, "not_built.txt"), reason(e, log))
ensure
  FileUtils.rm_f(LOG)
end

# RubyGems looks for the definition of sitearchdir, and passes its own.
File.write("Makefile", <<~MAKE)
  sitearchdir = #{RbConfig::CONFIG["sitearchdir"]}

  all:
  clean:
  install:
  \tmkdir -p "$(DESTDIR)$(sitearchdir)/datadog_profiling"
  \tcp output/* "$(DESTDIR)$(sitearchdir)/datadog_profiling"
  \trm -r output
MAKE
