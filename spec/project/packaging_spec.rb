# frozen_string_literal: true

require "rubygems/package"
require_relative "../../rakelib/support/rubies"
require_relative "../../rakelib/support/workspace"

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
    Dir["#{scratch}/pkg/*.gem"].first
  end

  def install(gem, env, ruby: RbConfig.ruby)
    run_command(ruby, "-rrubygems/gem_runner", "-e", "Gem::GemRunner.new.run(ARGV)", "install", "--local",
                "--no-document", "--install-dir", env.fetch("GEM_HOME"), gem, env:, timeout: 1800)
  end

  def boot(env, *flags, ruby: RbConfig.ruby)
    script = 'require "datadog-profiling"; Burn.in_script; puts $".grep(/datadog_profiling\.so/), "booted"'
    run_command(ruby, *flags, *fixture_flags, "-e", script, env: env.merge("DD_PROFILING_ENABLED" => "true"))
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

  it "lets the application boot when the binary is damaged" do
    FileUtils.cp_r(RubyProcess::LIB, scratch)
    File.write(File.join(scratch, Workspace::BINARY), "not a library")
    run = boot({ "RUBYLIB" => "#{scratch}/lib" })

    expect(run.stdout).to eq "booted\n"
    expect(run.warnings).to match [/the native extension did not load on Ruby #{RUBY_VERSION}.*datadog_profiling\./]
  end

  it "makes a precompiled gem that profiles on every supported Ruby without a compiler" do
    skip "needs Ruby #{Rubies.missing.join(", ")}: run bin/test --all-rubies" if Rubies.missing.any?
    gem = package("package:native")

    expect(Gem::Package.new(gem).spec).to have_attributes(platform: Gem::Platform.new("x86_64-linux"), extensions: [])
    Rubies.installed.each do |series, ruby|
      env = no_compilers.merge(isolated.transform_values { |home| home && "#{home}-#{series}" })
      install(gem, env, ruby:)
      run = boot(env, ruby:)

      expect_profile(run)
      expect(run.stdout).to include("/#{series}/datadog_profiling.so")
      expect(run.profiles.last.metadata.dig(:audit, :mode)).not_to eq "fallback"
    end
  end
end
