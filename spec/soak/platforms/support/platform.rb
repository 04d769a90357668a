# frozen_string_literal: true

require_relative "../../../../rakelib/support/cross"

# A Ruby of another platform than the one that runs the specs, with the gem installed for it.
class Platform
  FIXTURES = File.expand_path("../fixtures", __dir__)
  SET_UP = "run bin/test --soak --setup-only"
  # An emulated processor is slow, and the interval must not grow for that.
  SETTINGS = { **Stress::STEADY, **Stress::NATIVE_FRAMES, "DD_PROFILING_HEAP_RETAINERS_ENABLED" => "true",
                                                          "DD_PROFILING_UPLOAD_PERIOD" => "600" }.freeze

  # `ruby` and `compiler` are commands, and `env` lets that Ruby find the gem.
  def initialize(ruby:, env:, compiler: ["cc"])
    @ruby = ruby
    @env = env
    @compiler = compiler
    @folder = Scratch.directory
  end

  # Runs extconf.rb and make, as RubyGems does. Returns the environment in which that Ruby finds the gem.
  def self.build_from_source(ruby, env)
    home = Scratch.directory
    FileUtils.cp_r(Dir["#{RubyProcess::LIB}/*"], home)
    FileUtils.rm_r(Dir["#{home}/datadog_profiling/[0-9]*"])
    extconf = [ruby, "#{RubyProcess::ROOT}/ext/datadog_profiling/extconf.rb", "--strict"]
    [extconf, ["make", "install", "sitearchdir=#{home}"]].each_with_object(Scratch.directory) do |command, chdir|
      RubyProcess.new(command, env: { "RUBYLIB" => nil, **env }, chdir:).wait(timeout: 3600)
    end
    { "RUBYLIB" => home, "GEM_PATH" => nil }
  end

  # The finished process of fixtures/application.rb, as :application, and that of each of these programs of Stress.
  def visit(programs = Stress::PROGRAMS, env: SETTINGS)
    application = [env, "-rdatadog-profiling", "#{FIXTURES}/application.rb", library("#{FIXTURES}/probe.c")]
    stress = { "DD_PROFILING_ENABLED" => "true", "STRESS_SECONDS" => "1.1", "RUBYOPT" => "-rdatadog-profiling",
               **Stress::EVERYTHING, **Stress::NATIVE_FRAMES }
    %w[hoarder layers].each { stress["STRESS_#{_1.upcase}"] = library("#{Stress::FOLDER}/native/#{_1}.c") }
    run(application:, **programs.to_h { |name| [name, [stress, "#{Stress::FOLDER}/programs/#{name}.rb"]] })
  end

  private

  def library(source)
    File.join(@folder, "#{File.basename(source, ".c")}.so").tap do |path|
      system(*@compiler, "-shared", "-fPIC", "-O1", "-fomit-frame-pointer", "-o", path, source, "-ldl", "-pthread",
             exception: true)
    end
  end

  def run(jobs)
    jobs.transform_values do |env, *arguments|
      RubyProcess.new([*@ruby, *arguments], env: @env.merge(env)).wait(timeout: 120, check: false)
    end
  end
end
