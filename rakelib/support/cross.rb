# frozen_string_literal: true

require "shellwords"
require_relative "rubies"
require_relative "workspace"

# How cargo builds for another platform, with the tools that bin/support/platforms.sh installs.
module Cross
  TOOLS = File.join(Rubies::CACHE, "cross")
  # These tools have their own Rust, which can share nothing with another.
  TARGET = File.join(Workspace::TARGET, "cross")

  class << self
    def rust?(target) = File.directory?("#{TOOLS}/lib/rustlib/#{target}")

    # A glibc 2.28.
    def sysroot(cpu) = "#{TOOLS}/#{cpu}-conda-linux-gnu/sysroot"

    def cargo(target)
      { "CARGO" => "#{TOOLS}/bin/cargo", "RUSTC" => "#{TOOLS}/bin/rustc", "CARGO_BUILD_TARGET" => target }
    end

    # The arguments of CargoBuild.build for a precompiled gem, and its environment. Nil if the tools are missing.
    def precompiled(cpu)
      return unless File.directory?(sysroot(cpu))

      cpu == "x86_64" ? x86_64 : aarch64
    end

    private

    # Only linking ties a binary to a glibc, so all else is shared with the builds for this machine.
    def x86_64
      root = sysroot("x86_64")
      { target: Workspace::TARGET, link: ["--sysroot=#{root}", "-B#{root}/usr/lib64", "-L#{root}/usr/lib64"], env: {} }
    end

    # The headers of this machine's Rubies serve: on both processors, Linux gives C's types the same sizes.
    def aarch64
      tool = "#{TOOLS}/bin/aarch64-conda-linux-gnu"
      env = { "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER" => "#{tool}-gcc",
              "CC_aarch64_unknown_linux_gnu" => "#{tool}-gcc", "AR_aarch64_unknown_linux_gnu" => "#{tool}-ar",
              "BINDGEN_EXTRA_CLANG_ARGS" => "--sysroot=#{sysroot("aarch64").shellescape}" }
      # conda-forge's own specs would give the binary a search path.
      { target: TARGET, link: ["-specs=builtin.specs"], env: cargo("aarch64-unknown-linux-gnu").merge(env) }
    end
  end
end
