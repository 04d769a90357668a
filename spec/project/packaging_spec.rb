# frozen_string_literal: true

require "rubygems/package"
require_relative "../../rakelib/support/cross"

RSpec.describe "Packaging", :once do
  include IntegrationHelpers

  # Nothing of the checkout, and no other gem.
  let(:isolated) { { "RUBYLIB" => nil, "GEM_HOME" => "#{scratch}/gems", "GEM_PATH" => "#{scratch}/gems" } }
  let(:compilers) { { "CARGO_TARGET_DIR" => Workspace::TARGET } }
  # All that installing needs.
  let(:no_compilers) do
    FileUtils.mkdir_p(bin = "#{scratch}/bin")
    %w[make mkdir cp rm].each { |name| File.symlink(`which #{name}`.chomp, "#{bin}/#{name}") }
    { "PATH" => bin }
  end

  def package(task)
    run_command(RbConfig.ruby, "-rrake", "-e", "Rake.application.run", task,
                env: { "PKG" => "#{scratch}/pkg" }, chdir: RubyProcess::ROOT, timeout: 1800)
    Dir["#{scratch}/pkg/*.gem"].grep_v(/musl/).first
  end

  def install(gem, env, ruby: RbConfig.ruby)
    run_command(ruby, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "install", "--local",
                "--no-document", "--install-dir", env.fetch("GEM_HOME"), gem, env:, timeout: 1800)
  end

  # The command that runs a Ruby on glibc 2.28. conda-forge's Rubies need no later one.
  def on_old_glibc(ruby)
    libraries = "#{Cross.sysroot("x86_64")}/lib64"
    ["#{libraries}/ld-linux-x86-64.so.2", "--library-path", libraries, ruby]
  end

  def boot(env, *flags, ruby: RbConfig.ruby)
    script = 'require "datadog-profiling"; Burn.in_script; puts $".grep(/datadog_profiling\.so/), "booted"'
    run_command(*ruby, *flags, *fixture_flags, "-e", script, env: env.merge("DD_PROFILING_ENABLED" => "true"))
  end

  def expect_profile(run)
    expect(run.stdout).to start_with(scratch)
    expect(run.samples.under("Burn.in_script").total).to be > 20_000_000
  end

  it "installs from source, and profiles outside the checkout" do
    install(package("package"), isolated.merge(compilers))

    expect_profile(boot(isolated))
    version = run_command(RbConfig.ruby, "#{scratch}/gems/bin/datadog-profiling", "--version", env: isolated)
    expect(version.stdout).to match(/\d+\.\d+\.\d+/)
  end

  it "installs from a git source in a Gemfile" do
    # A commit of the files as they are now, which may differ from the checkout's last.
    files = Gem::Specification.load("#{RubyProcess::ROOT}/datadog-profiling.gemspec").files
    [*files, "datadog-profiling.gemspec"].each do |path|
      scratch_file("origin/#{path}", File.binread(File.join(RubyProcess::ROOT, path)))
    end
    git = ["git", "-C", "#{scratch}/origin", "-c", "user.name=spec", "-c", "user.email=spec@localhost"]
    [%w[init], %w[add .], %w[commit --no-gpg-sign -m Gem]].each { |arguments| run_command(*git, *arguments) }
    gemfile = scratch_file("app/Gemfile", "gem 'datadog-profiling', git: '#{scratch}/origin'")
    env = { "RUBYLIB" => nil, "BUNDLE_GEMFILE" => gemfile, "BUNDLE_PATH" => "#{scratch}/bundle" }

    run_command(RbConfig.ruby, "-e", 'load Gem.bin_path("bundler", "bundle")', "install",
                env: env.merge(compilers), timeout: 1800)

    expect_profile(boot(env, "-rbundler/setup"))
  end

  it "installs without Rust, and then lets the application boot and says why it does not profile" do
    install(package("package"), isolated.merge(no_compilers))
    run = boot(isolated)

    expect(run.stdout).to eq "booted\n"
    expect(run.warnings).to match [/not built when the gem was installed, because cargo is not on the PATH/]
  end

  # What a stand-in for cargo does, and the cause that is then given.
  { "echo 'error: rustc 1.70.0 is not supported by the following packages:' >&2; exit 101" =>
      "cargo rustc failed: rustc 1.70.0 is not supported by the following packages. Building",
    "printf 'error: failed to run \\377\\n  Unable to find libclang: x' >&2; exit 101" =>
      "failed: Unable to find libclang.",
    "kill -9 $$" => "cargo rustc was killed",
    "true" => "No such file or directory",
    "cd $CARGO_TARGET_DIR; mkdir release; echo 'void Init_datadog_profiling() { __builtin_abort(); }' | " \
    "cc -shared -xc - -o release/libdatadog_profiling.so" => "what was built did not load" }.each do |script, cause|
    it "installs when the build breaks, leaves none of it, and says: #{cause}" do
      File.chmod(0o755, cargo = scratch_file("cargo", "#!/bin/sh\n#{script}"))
      install(package("package"), isolated.merge("CARGO" => cargo, "CARGO_TARGET_DIR" => nil))
      run = boot(isolated)

      expect([run.stdout, *run.warnings]).to match ["booted\n", include("not built when the gem was installed", cause)]
      expect(Dir["#{scratch}/gems/**/{target,cargo.log,*.so}"]).to be_empty
    end
  end

  it "lets the application boot when the binary is damaged" do
    FileUtils.cp_r(RubyProcess::LIB, scratch)
    File.write(File.join(scratch, Workspace::BINARY), "not a library")
    run = boot({ "RUBYLIB" => "#{scratch}/lib" })

    expect(run.stdout).to eq "booted\n"
    expect(run.warnings).to match [/the native extension did not load on Ruby #{RUBY_VERSION}.*datadog_profiling\./]
  end

  it "makes a precompiled gem that profiles on every supported Ruby without a compiler, and on glibc 2.28" do
    skip "needs Ruby #{Rubies.missing.join(", ")}: run bin/test --all-rubies" if Rubies.missing.any?
    skip "needs glibc 2.28: run bin/test --all-rubies" unless Cross.precompiled("x86_64")
    gem = package("package:x86_64")

    expect(Gem::Package.new(gem).spec).to have_attributes(platform: Gem::Platform.new("x86_64-linux"), extensions: [])
    Rubies.installed.each do |series, ruby|
      env = no_compilers.merge(isolated.transform_values { |home| home && "#{home}-#{series}" })
      install(gem, env, ruby:)
      run = boot(env, ruby:)

      expect_profile(run)
      expect(run.stdout).to include("/#{series}/datadog_profiling.so")
      expect(run.profiles.last.metadata.dig(:audit, :mode)).not_to eq "fallback"
      next unless ruby.start_with?(Rubies::CACHE)

      old = boot(env, "-retc", "-e", "END { puts Etc.confstr(Etc::CS_GNU_LIBC_VERSION) }", ruby: on_old_glibc(ruby))
      expect_profile(old)
      expect([old.stdout.lines.last, *old.warnings]).to eq ["glibc 2.28\n"]
    end
  end
end
