# frozen_string_literal: true

require "fileutils"
require "rbconfig"
require "shellwords"

# Runs cargo against the Ruby that runs this file. Installing the gem and the rake tasks both build through it.
module CargoBuild
  class Error < StandardError; end

  ROOT = File.expand_path("../..", __dir__)
  RUBY_SERIES = RUBY_VERSION[/\A\d+\.\d+/]
  BINARY = "datadog_profiling.#{RbConfig::CONFIG.fetch("DLEXT")}".freeze

  class << self
    # Builds the extension and copies it into `folder`.
    def build(folder, target:, features: [])
      flags = ["--package", "datadog_profiling", *features.flat_map { |name| ["--features", name] }]
      # On macOS, Ruby's own symbols are left for the process to supply only when the linker is told so.
      flags.push("--", "-C", "link-arg=-Wl,-undefined,dynamic_lookup") if mac?
      cargo("rustc", *flags, target:)

      library = File.join(target, "release", "libdatadog_profiling.#{mac? ? "dylib" : "so"}")
      FileUtils.mkdir_p(folder)
      # Overwriting the file in place would crash any process that has it loaded.
      FileUtils.rm_f(File.join(folder, BINARY))
      FileUtils.install(library, File.join(folder, BINARY), mode: 0o755)
    end

    def cargo(subcommand, *arguments, target:, env: {})
      program = ENV.fetch("CARGO", "cargo")
      command = [program, subcommand, "--release", "--locked", *own_bindings, *arguments]
      case system(environment(target).merge(env), *command, chdir: ROOT)
      when nil then raise Error, "#{program} is not on the PATH"
      when false then raise Error, "cargo #{subcommand} failed"
      end
    end

    private

    def mac? = RUBY_PLATFORM.include?("darwin")

    # Cargo rebuilds shared crates when these variables change, so they are the same for every Ruby and every copy of
    # the source; RubyGems sets SOURCE_DATE_EPOCH to the present. A compiler's own stdckdint.h comes before ours.
    def environment(target)
      FileUtils.mkdir_p(target)
      FileUtils.cp_r(File.join(__dir__, "include"), target)
      clang = [*ENV.fetch("BINDGEN_EXTRA_CLANG_ARGS", nil), "-idirafter", File.join(target, "include").shellescape]
      { "RUBY" => RbConfig.ruby, "CARGO_TARGET_DIR" => target, "BINDGEN_EXTRA_CLANG_ARGS" => clang.join(" "),
        "SOURCE_DATE_EPOCH" => nil }
    end

    # Cargo keeps one artifact for each set of profile settings. A harmless setting that differs by Ruby lets one target
    # folder hold the bindings of every Ruby side by side, and share all the other crates.
    def own_bindings = ["--config", "profile.release.package.rb-sys.codegen-units=#{RUBY_SERIES.delete(".")}"]
  end
end
