# frozen_string_literal: true

require "rubygems/package"
require_relative "../../rakelib/support/binary"
require_relative "../../rakelib/support/gem_specs"
require_relative "../../rakelib/support/mac_check"

RSpec.describe "Other platforms" do
  it "compile for macOS without a warning", :once do
    skip "needs Rust for macOS: run bin/test --all-rubies" unless Cross.rust?(MacCheck::TARGET)
    run = run_command(RbConfig.ruby, "-rrake", "-e", "Rake.application.run", "cargo:macos",
                      chdir: RubyProcess::ROOT, timeout: 1800)

    expect(run.stderr).to include("Finished").and(satisfy { !_1.include?("warning") })
  end

  describe "a precompiled binary", :once, if: RUBY_PLATFORM.start_with?("x86_64-linux") do
    def faults(calls, *flags, cpu: "x86_64")
      source = scratch_file("library.c", "void f(void) { #{calls.map { "void #{_1}(void); #{_1}();" }.join} }")
      run_command("cc", "-shared", "-fPIC", "-fno-builtin", "-o", path = "#{scratch}/library.so", source, *flags)
      Binary.new(path).faults(cpu)
    end

    it "may use Ruby, and what glibc 2.28 has" do
      expect(faults(%w[rb_intern statx])).to be_empty
    end

    it "is refused for anything else" do
      expect(faults(%w[gettid])).to eq ["it needs glibc 2.30, which is later than 2.28"]
      expect(faults(%w[gettid], "-nostdlib")).to eq ["it needs gettid, which glibc 2.28 lacks"]
      expect(faults([], "-Wl,-rpath,/opt/ruby")).to eq ["it looks for libraries in /opt/ruby"]
      expect(faults([], "-Wl,--no-as-needed", "-l:libz.so.1")).to eq ["it needs libz.so.1"]
      expect(faults([], cpu: "aarch64")).to eq ["it is not for aarch64"]
    end
  end

  # It runs with the Bundler and RubyGems of each Ruby.
  describe "the gem that Bundler takes" do
    # A gem server's folder, with the specifications of a release.
    let(:server) do
      specs = [GemSpecs.source, *GemSpecs::CPUS.flat_map { [GemSpecs.precompiled(_1), GemSpecs.musl(_1)] }]
      specs.each { scratch_file("server/quick/Marshal.4.8/#{_1.full_name}.gemspec.rz", Zlib.deflate(Marshal.dump(_1))) }
      { "specs" => specs.map { [_1.name, _1.version, _1.platform.to_s] }, "prerelease_specs" => [] }
        .each { |name, list| scratch_file("server/#{name}.4.8.gz", Zlib.gzip(Marshal.dump(list))) }
      "file://#{scratch}/server"
    end

    def taken_on(platform)
      gemfile = scratch_file("#{platform}/Gemfile", "source #{server.dump}\ngem 'datadog-profiling'")
      run_ruby(<<~RUBY, env: { "BUNDLE_GEMFILE" => gemfile, "HOME" => scratch, "RUBYLIB" => nil }).stdout.lines.last
        RbConfig::CONFIG["arch"] = #{platform.dump}
        Gem::Platform.instance_variable_set(:@local, nil)
        Gem.platforms = []
        require "bundler"
        Bundler.definition.resolve_remotely!
        print Bundler.definition.specs["datadog-profiling"].first.platform
      RUBY
    end

    it "is precompiled for glibc, and else has the source" do
      tells_musl = Gem.rubygems_version >= Gem::Version.new("3.3.22")

      expect(%w[x86_64-linux aarch64-linux-gnu arm64-darwin24].map { taken_on(_1) })
        .to eq %w[x86_64-linux aarch64-linux ruby]
      expect(taken_on("aarch64-linux-musl")).to eq "aarch64-linux-musl" if tells_musl
      expect(GemSpecs.musl("aarch64")).to have_attributes(files: include("Cargo.lock"), extensions: [/extconf/])
    end
  end
end
