# frozen_string_literal: true

require "pty"

RSpec.describe "datadog-profiling exec" do
  include CommandLine

  let(:burn) { "def burn = (t = Process.clock_gettime(2) + 0.2; 200000.times {} while Process.clock_gettime(2) < t)" }
  let(:exec) { [*CommandLine::ARGV, "exec", "--output", "out", "--", RbConfig.ruby, "-e"] }

  it "profiles through bundle exec and forks, with a Gemfile that lacks the gem" do
    scratch_file("Gemfile", "")
    scratch_file("job.rb", "#{burn}\nProcess.wait(fork { burn })\nburn\nputs defined?(Bundler), ARGV")
    bundle = [RbConfig.ruby, "-e", "load Gem.activate_bin_path('bundler', 'bundle')"]
    run = cli("exec", "--", *bundle, "exec", RbConfig.ruby, "job.rb", "--help",
              env: { "RUBYLIB" => nil, "DD_PROFILING_OUTPUT_DIR" => nil })

    expect(run.stdout).to eq("constant\n--help\n")
    folder = run.stderr[%r{wrote \d profiles to (tmp/profiles/\S+)\. Next}, 1]
    expect(cli_json("top", folder, "--focus", "burn")[:total]).to be_within(1e8).of(4e8)
  end

  { "~/out" => "home/out", '"out"' => "out", "out\r" => "out", " '~/a b' \r" => "home/a b" }.each do |typed, meant|
    it "and the readers take DD_PROFILING_OUTPUT_DIR=#{typed.inspect} as the gem does" do
      env = { "DD_PROFILING_OUTPUT_DIR" => typed, "HOME" => File.join(scratch, "home") }
      run_ruby("require 'datadog-profiling'", env: { **env, "DD_PROFILING_ENABLED" => "true" }, chdir: scratch)
      run = cli("exec", RbConfig.ruby, "-e", "#{burn}; burn", env:)

      expect(run.stderr).to include("wrote 1 profile", "beside 1 from before")
      expect(Dir.glob("**/*.pprof", base: scratch).map { File.dirname(_1) }).to eq([meant] * 2)
      expect(cli("top", typed, env:).stdout).to eq(cli("top", meant).stdout).and include("burn")
    end
  end

  it "sends nothing to a destination that the environment names" do
    server = TCPServer.new("127.0.0.1", 0)
    url = "http://127.0.0.1:#{server.addr[1]}"
    env = %w[DD_TRACE_AGENT_URL DD_PROFILING_PYROSCOPE_URL OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT].to_h { [_1, url] }
    expect(run_command(*exec, "#{burn}; burn", env:, chdir: scratch).stderr).to include("wrote 1 profile to out")
    expect(server.accept_nonblock(exception: false)).to eq(:wait_readable)
  ensure
    server.close
  end

  it "shows C functions and exceptions when asked, and keeps required files apart in folded stacks" do
    scratch_file("slow.rb", "text = 'a' * 5_000_000\n100.times { text.sum }")
    scratch_file("failing.rb", "7.times { Integer('x') rescue nil }")
    source = "require './slow'; require './failing'"
    cli("exec", "-o", "out", "--native", "--exceptions", RbConfig.ruby, "-e", source)

    expect(cli("convert", "out", "-f", "folded").stdout).to match(/<top \(required\)> slow\.rb;.*String#sum;\S/)
    expect(cli("convert", "out", "-f", "folded", "-t", "exceptions").stdout)
      .to match(/<top \(required\)> failing\.rb;.*Kernel#Integer.* 7$/)
  end

  it "ends as the command does" do
    ends = ["exit 42", "Process.kill(:TERM, $$); sleep", "Process.kill(:KILL, $$); sleep"].map do |source|
      run_command(*exec, source, check: false).status
    end
    expect(ends.map { |status| [status.exitstatus, status.termsig] }).to eq([[42, nil], [nil, 15], [nil, 9]])
    expect(outcome("exec", "no-such-command")).to match([127, /cannot run no-such-command: No such file/])
    expect(outcome("exec", scratch_file("plain", ""))).to match([126, /Permission denied/])
    expect(outcome("exec", "true")).to match([0, /no profile is in/])
  end

  it "passes on signals" do
    run = RubyProcess.new([*exec, <<~RUBY])
      $stdout.sync = true
      %w[USR1 HUP].each { |name| trap(name) { puts name } }
      trap("TERM") { exit 5 }
      puts "ready"
      sleep
    RUBY
    eventually("start") { run.stdout.include?("ready") }
    %w[USR1 HUP].each { |name| run.signal(name) && eventually(name) { run.stdout.include?(name) } }
    expect(run.signal("TERM").wait(check: false).status.exitstatus).to eq(5)
    expect(run.stderr).to include("wrote 1 profile to out")
  end

  it "lets one Ctrl-C reach the command once" do
    source = "n = 0; trap(:INT) { n += 1 }; puts :ready; sleep 0.05 while n.zero?; sleep 0.3; exit n"
    PTY.spawn(RubyProcess.outside_bundle, *exec, source, chdir: scratch) do |screen, keyboard, pid|
      screen.gets("ready")
      keyboard.write("\x03")
      expect(eventually("the end") { Process.wait2(pid, Process::WNOHANG) }.last.exitstatus).to eq(1)
    end
  end
end
