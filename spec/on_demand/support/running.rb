# frozen_string_literal: true

require "socket"

# Starts programs that run until they are killed, and looks at them from outside as the kernel does.
module Running
  STANDBY = { "DD_PROFILING_STANDBY_ENABLED" => "true" }.freeze
  ENABLED = { "DD_PROFILING_ENABLED" => "true" }.freeze
  PRELUDE = <<~RUBY
    require "datadog-profiling"
    require "json"
    $stdout.sync = true
    def ready = puts("ready")
    def spin(rounds) = (nil while (rounds -= 1).positive?)
    def job(name, &) = DatadogProfiling.const_get(:Integrations)::Work.job(name, nil, &)
    def await(file) = (sleep 0.02 until File.exist?(file))
  RUBY

  # A program that runs one job after another.
  def busy(rounds: 200_000) = <<~RUBY
    def crunch = spin(#{rounds})
    ready
    loop { job("Crunch") { crunch } || sleep(0.002) }
  RUBY

  def run_until_ready(source, env = STANDBY)
    prelude = scratch_file("prelude.rb", PRELUDE)
    start_ruby(source, env:, flags: [*SamplingHelpers::JIT_FLAGS, "-r#{prelude}"]).tap do |app|
      eventually("the program to be ready") { app.stdout.include?("ready\n") || !app.alive? }
      raise app.inspect unless app.alive?
    end
  end

  def start_cli(*arguments) = RubyProcess.new([*CommandLine::ARGV, *arguments.map(&:to_s)], chdir: scratch)

  def row_of(pid) = cli_json("ps", pid.to_s)[:processes].find { |row| row[:pid] == pid }

  def threads_of(pid) = cli_json("dump", pid.to_s).dig(:processes, 0, :threads)

  # The profiler's threads, by name, with how often each has been woken.
  def our_threads(pid)
    statuses = Dir["/proc/#{pid}/task/*/status"].filter_map do |path|
      File.read(path)
    rescue SystemCallError
      nil
    end
    statuses.map { |text| [text[/^Name:\s*(.*)/, 1], text[/^voluntary_ctxt_switches:\s*(\d+)/, 1].to_i] }
            .select { |name, _| name.start_with?("ddprof") }.sort
  end

  def timers_of(pid) = File.read("/proc/#{pid}/timers").scan(/^signal: #{Signal.list["URG"]}\b/).size

  def at_rest?(pid) = our_threads(pid).map(&:first) == ["ddprof-control"] && timers_of(pid).zero?

  def captured(folder = "out")
    Dir["#{scratch}/#{folder}/*.pprof"].map { |path| Pprof.read(path) }
  end

  def samples_of(profiles) = Pprof::Samples.new(profiles.flat_map { |profile| profile.samples.to_a })

  # A raw call, made without the command line's code. Nil if the process has not called back in `patience` seconds.
  def call(pid, patience: 30, as: nil)
    number = rand(2**60)
    server = as_user(as) { UNIXServer.new("\0datadog-profiling/#{number.to_s(16)}") }
    thread = Dir["/proc/#{pid}/task/*"].find { |task| File.read("#{task}/comm") == "ddprof-control\n" }
    rings = (patience * 20).ceil.times.lazy.map do
      native.ring(pid, File.basename(thread).to_i, number)
      server.wait_readable(0.05)
    end
    server.accept if rings.any?
  ensure
    server&.close
  end

  def native
    require "datadog_profiling/extension"
    DatadogProfiling.const_get(:Extension).load && DatadogProfiling.const_get(:Native)
  end

  def as_user(id)
    Process::Sys.seteuid(id) if id
    yield
  ensure
    Process::Sys.seteuid(0) if id
  end
end
