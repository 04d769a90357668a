# frozen_string_literal: true

require "json"
require "rbconfig"
require_relative "pprof"
require_relative "scratch"

# A child process with the gem on its load path, its own process group and its own output folder.
class RubyProcess
  ROOT = File.expand_path("../..", __dir__)
  LIB = File.join(ROOT, "lib")

  # What examples call. `env` is laid over the defaults, and nil removes a variable.
  module Helpers
    # Runs Ruby source to its end. Unless `check` is false, it must exit with 0.
    def run_ruby(source, timeout: 60, check: true, **options)
      start_ruby(source, **options).wait(timeout:, check:)
    end

    # The same, profiled from before its first line.
    def run_profiled(source, env: {}, flags: [], **options)
      run_ruby(source, env: { "DD_PROFILING_ENABLED" => "true", **env }, flags: ["-rdatadog-profiling", *flags],
                       **options)
    end

    # Starts Ruby source, as the file `script.rb`, and returns at once.
    def start_ruby(source, flags: [], args: [], **options)
      script = File.join(Scratch.directory, "script.rb")
      File.write(script, source)
      RubyProcess.new([RbConfig.ruby, *flags, script, *args], chdir: File.dirname(script), **options)
    end

    # Runs any command to its end.
    def run_command(*command, timeout: 60, check: true, **options)
      RubyProcess.new(command, **options).wait(timeout:, check:)
    end

    # The same, in a PID namespace of its own. It skips the example if that cannot be made.
    def run_alone(*command, **options)
      alone = %w[unshare --pid --fork --mount-proc]
      skip "this user cannot make a PID namespace" unless system(*alone, "true", err: File::NULL)
      run_command(*alone, *command, **options)
    end
  end

  @started = []

  class << self
    attr_reader :started

    def stop_all = started.shift(started.size).each(&:stop)

    # The environment as it was before `bundle exec`.
    def outside_bundle
      names = ENV.keys.grep(/\A(BUNDLER?_|RUBYOPT\z)/)
      names.to_h { |name| [name, nil] }
    end
  end

  attr_reader :pid, :status, :output_dir

  def initialize(command, env: {}, chdir: Scratch.directory)
    @command = command
    @logs = Scratch.directory
    defaults = { "RUBYLIB" => [LIB, *ENV.fetch("RUBYLIB", nil)].join(":"),
                 "DD_PROFILING_OUTPUT_DIR" => Scratch.directory }
    env = self.class.outside_bundle.merge(defaults, env.to_h { |name, value| [name.to_s, value&.to_s] })
    @output_dir = env["DD_PROFILING_OUTPUT_DIR"]
    @pid = spawn(env, *command, chdir:, pgroup: true, in: File::NULL, out: "#{@logs}/out", err: "#{@logs}/err")
    @waiter = Process.detach(@pid)
    self.class.started << self
  end

  def wait(timeout: 60, check: true)
    unless @waiter.join(timeout)
      stop
      raise "still running after #{timeout} s: #{inspect}"
    end
    @status = @waiter.value
    raise "failed: #{inspect}" if check && !@status.success?

    self
  end

  def alive? = @waiter.alive?

  def signal(name) = Process.kill(name, pid).then { self }

  # Ends the process and all that it started.
  def stop
    Process.kill("KILL", -pid) unless number_reused?
    @waiter.join
  rescue Errno::ESRCH, Errno::EPERM
    nil
  end

  def stdout = File.read("#{@logs}/out", encoding: "UTF-8")

  def stderr = File.read("#{@logs}/err", encoding: "UTF-8")

  # The last line of standard output, parsed.
  def json = JSON.parse(stdout.lines.last || raise("printed nothing: #{inspect}"), symbolize_names: true)

  # The gem's own messages.
  def warnings = stderr.scrub.scan(/^\[datadog-profiling\] (.*)$/).flatten

  def profile_paths = Dir.glob("**/*.pprof", base: output_dir).map { |name| File.join(output_dir, name) }

  # Oldest first.
  def profiles = profile_paths.map { |path| Pprof.read(path) }.sort_by(&:time_nanos)

  def samples = Pprof::Samples.new(profiles.flat_map { |profile| profile.samples.to_a })

  def inspect = "#{@command.join(" ")} (#{status})\n--- stdout\n#{stdout.scrub}\n--- stderr\n#{stderr.scrub}"

  private

  # Programs that churn threads take the system round all its numbers in seconds. It gives this one out again only when
  # the whole group has ended.
  def number_reused?
    !alive? && Process.kill(0, pid).positive?
  rescue Errno::ESRCH
    false
  end
end
