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
    # Builds the extension, copies it into `folder` and returns its path there. `link` has arguments for the linker.
    def build(folder, target:, features: [], link: [], **options)
      # On macOS, Ruby's own symbols are left for the process to supply only when the linker is told so.
      link += ["-Wl,-undefined,dynamic_lookup"] if mac?
      cargo("rustc", "--package", "datadog_profiling", *features.flat_map { |name| ["--features", name] },
            "--", *link.map { |argument| "-Clink-arg=#{argument}" }, target:, **options)

      library = File.join(target, *ENV.fetch("CARGO_BUILD_TARGET", nil), "release", "libdatadog_profiling")
      FileUtils.mkdir_p(folder)
      File.join(folder, BINARY).tap do |binary|
        # Overwriting the file in place would crash any process that has it loaded.
        FileUtils.rm_f(binary)
        FileUtils.install("#{library}.#{mac? ? "dylib" : "so"}", binary, mode: 0o755)
      end
    end

    # `redirections` are those of `spawn`.
    def cargo(subcommand, *arguments, target:, env: {}, **redirections)
      program = env.fetch("CARGO") { ENV.fetch("CARGO", "cargo") }
      command = [program, subcommand, "--release", "--locked", *own_bindings, *arguments]
      case system(environment(target, env), *command, chdir: ROOT, **redirections)
      when nil then raise Error, "#{program} is not on the PATH"
      when false then raise Error, "cargo #{subcommand} #{Process.last_status.signaled? ? "was killed" : "failed"}"
      end
    end

    private

    def mac? = RUBY_PLATFORM.include?("darwin")

    # Cargo rebuilds shared crates when these variables change, so they are the same for every Ruby and every copy of
    # the source; RubyGems sets SOURCE_DATE_EPOCH to the present. A compiler's own stdckdint.h comes before ours.
    def environment(target, given)
      FileUtils.mkdir_p(target)
      FileUtils.cp_r(File.join(__dir__, "include"), target)
      env = ENV.to_h.merge(given)
      clang = [*env["BINDGEN_EXTRA_CLANG_ARGS"], "-idirafter", File.join(target, "include").shellescape]
      # By default Rust links musl into each program, which can then neither be a library nor load libclang.
      musl = RUBY_PLATFORM.include?("musl") ? { "RUSTFLAGS" => "#{env["RUSTFLAGS"]} -Ctarget-feature=-crt-static" } : {}
      { **given, **musl, "RUBY" => RbConfig.ruby, "CARGO_TARGET_DIR" => target,
                         "BINDGEN_EXTRA_CLANG_ARGS" => clang.join(" "), "SOURCE_DATE_EPOCH" => nil }
    end

    # Cargo keeps one artifact for each set of profile settings. A harmless setting that differs by Ruby lets one target
    # folder hold the bindings of every Ruby side by side, and share all the other crates.
    def own_bindings = ["--config", "profile.release.package.rb-sys.codegen-units=#{RUBY_SERIES.delete(".")}"]
  end
end
