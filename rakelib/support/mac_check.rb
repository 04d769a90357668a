# frozen_string_literal: true

require "json"
require_relative "cross"

# Runs `cargo check` for macOS on a machine that has none of its C headers.
#
# Cargo takes the results of a build script from its configuration, if the crate has a `links` key. Checking needs
# nothing of what zstd's and ring's would compile. For rb-sys it gets the bindings to this machine's Ruby.
module MacCheck
  TARGET = "aarch64-apple-darwin"

  class << self
    # The extension must have been compiled.
    def run
      FileUtils.mkdir_p(Cross::TARGET)
      File.write(config = File.join(Cross::TARGET, "macos.toml"), <<~TOML)
        [target.#{TARGET}]
        zstd = {}
        ring_core_#{ring_version.tr(".", "_")}_ = {}
        rb = #{toml(rb_sys_results)}
      TOML
      Workspace.cargo("check", "--package", "datadog_profiling", "--config", config,
                      target: Cross::TARGET, env: Cross.cargo(TARGET))
    end

    private

    def ring_version = File.read(File.join(CargoBuild::ROOT, "Cargo.lock"))[/^name = "ring"\nversion = "(.+)"/, 1]

    # The tests of a crate without Magnus build rb-sys again, without the `rbimpl` bindings that Magnus asks for.
    def rb_sys_output
      paths = Dir["#{Workspace::TARGET}/release/build/rb-sys-*/output"].sort_by { File.mtime(_1) }
      outputs = paths.map { File.read(_1) }.grep(/^cargo:rbconfig_RUBY_PROGRAM_VERSION=#{RUBY_VERSION}$/)
      outputs.reverse.find { File.binread(_1[/RB_SYS_BINDINGS_PATH=(.+)/, 1]).include?("rbimpl_typeddata_flags") }
    end

    def rb_sys_results
      said = rb_sys_output.scan(/^cargo:([\w-]+)=(.*)$/).group_by(&:first).transform_values { _1.map(&:last) }
      metadata = said.reject { |key, _| key.match?(/\A(rustc-|rerun-|warning)/) }.transform_values(&:last)
      variables = said.fetch("rustc-env").to_h { _1.split("=", 2) }
      metadata.merge(said.slice("rustc-cfg", "rustc-check-cfg"), "rustc-env" => variables)
    end

    def toml(value)
      return value.to_json unless value.is_a?(Hash)

      "{ #{value.map { |key, inner| "#{key.to_json} = #{toml(inner)}" }.join(", ")} }"
    end
  end
end
