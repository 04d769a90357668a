# frozen_string_literal: true

require_relative "support/running"

RSpec.describe "The control channel", :once do
  include CommandLine
  include Running

  let(:nobody) { 65_534 }

  def answer_to(pid, bytes)
    socket = call(pid)
    begin
      socket.write(bytes)
    rescue Errno::EPIPE, Errno::ECONNRESET
      nil
    end
    JSON.parse(socket.gets, symbolize_names: true)
  ensure
    socket&.close
  end

  def descriptors(pid) = Dir.children("/proc/#{pid}/fd").sort

  it "lets `ps` list each process with its service, role and state" do
    master = run_until_ready(<<~RUBY, { **Running::STANDBY, "DD_SERVICE" => "shop" })
      puts(fork { job("Export") { puts("working") || sleep } })
      ready || sleep
    RUBY
    single = run_until_ready("ready || sleep", Running::ENABLED)
    eventually("the worker") { master.stdout.include?("working") }
    pids = [master.pid, master.stdout[/^\d+/].to_i, single.pid]
    rows = cli_json("ps", *pids.map(&:to_s))[:processes]

    expect(rows.map { _1.values_at(:service, :role, :state) })
      .to eq([%w[shop master standby], %w[shop worker standby], %w[script single profiling]])
    expect(cli("ps", master.pid.to_s).stdout)
      .to match(/^#{pids[1]} +#{master.pid} +shop +worker +standby +\d+ MB +1 +Export for /)
  end

  # Among processes of its own, so that `ps` asks none of the machine's others.
  it "lets `ps` find the processes that have the gem on, and leaves nothing of one that is killed" do
    run = run_alone(RbConfig.ruby, "-e", <<~RUBY, chdir: scratch, env: { "TMPDIR" => scratch })
      apps = [#{Running::STANDBY}, {}].map { |env| IO.popen([env, RbConfig.ruby, "-rdatadog-profiling", "-e", "$stdout.syswrite(1); sleep"]) }
      apps.each(&:getc)
      ps = -> { IO.popen([*#{CommandLine::ARGV}, "ps"], err: %i[child out], &:read) }
      before = ps.call
      Process.kill(:KILL, apps.first.pid)
      Process.wait(apps.first.pid)
      p [before.scan(/^\\d+/) == [apps.first.pid.to_s], ps.call[/No process/]]
    RUBY

    expect([run.stdout, Dir.children(scratch)]).to eq([%([true, "No process"]\n), []])
  end

  it "goes on in a daemon, and ends with the Collector" do
    daemon = run_ruby("Process.daemon(true, true)\n$stdout.syswrite(Process.pid)\nsleep 60",
                      env: Running::STANDBY, flags: ["-rdatadog-profiling"])
    pid = eventually("the daemon") { daemon.stdout[/\d+/] }.to_i
    stopped = run_until_ready("DatadogProfiling::Collector.stop\nready || sleep", Running::ENABLED)

    expect(eventually("its thread") { row_of(pid) }).to include(role: "single", state: "standby")
    eventually("the threads to end") { our_threads(stopped.pid).empty? }
  ensure
    Process.kill("KILL", pid) if pid
  end

  it "sends nothing to a process that is not ours, or that has the channel off" do
    traps = "(Signal.list.keys - %w[EXIT KILL STOP SEGV BUS ILL FPE VTALRM]).each { |it| trap(it) { puts it } }"
    apps = [{}, { **Running::ENABLED, "DD_PROFILING_CONTROL_ENABLED" => "false" }].map do |env|
      run_until_ready("#{traps}\nready || sleep", env)
    end
    [["dump", apps[0]], ["capture", apps[0]], ["top", "--live", apps[0]], ["dump", apps[1]]].each do |*command, app|
      expect(outcome(*command, app.pid.to_s)).to match([1, /process #{app.pid} \(ruby.*\) does not have the gem on/])
    end

    expect([apps.map(&:stdout), Dir.children(scratch)]).to eq([["ready\n"] * 2, ["prelude.rb"]])
    expect(outcome("dump", "999999999")).to match([1, /there is no process/])
    expect(outcome("capture", apps[0].pid.to_s, "--for", "soon")).to match([2, /soon \(a time such as 10s/])
  end

  it "refuses another user, and answers the user whom the process has become" do
    skip "only root can be another user" unless Process.uid.zero?
    app = run_until_ready("ready || sleep")
    own = run_until_ready("Process::Sys.setuid(#{nobody})\nready || sleep")
    run = run_ruby(<<~RUBY)
      require "datadog_profiling/cli"
      %w[ps dump].each { require "datadog_profiling/cli/\#{_1}" }
      DatadogProfiling.const_get(:Extension).load
      command = DatadogProfiling.const_get(:CLI)
      Process::Sys.setuid(#{nobody})
      def command.require_relative(_) = nil
      p [command.call(%w[dump #{app.pid}]), command.call(%w[dump #{own.pid}]), command.call(%w[ps #{own.pid}])]
    RUBY

    expect(run.stdout).to include("Process #{own.pid}:", "Kernel#sleep", "\n#{own.pid} ").and end_with("[1, 0, 0]\n")
    expect(run.stdout).not_to include("Process #{app.pid}")
    expect(run.stderr).to eq("datadog-profiling: process #{app.pid} belongs to another user. " \
                             "Run the command as that user, or as root\n")
  end

  it "says nothing at a socket of another user's, whoever has rung" do
    skip "only root can be another user" unless Process.uid.zero?
    app = run_until_ready("ready || sleep")

    expect(call(app.pid, as: nobody).read).to eq("")
    expect(answer_to(app.pid, %({"command":"status"}\n))).to include(state: "standby")
  end

  it "refuses malformed and oversized requests, and is unharmed by them" do
    app = run_until_ready(busy)
    before = descriptors(app.pid)
    random = Random.new(15)
    noise = Array.new(20) { random.bytes(random.rand(900)).delete("\n") }
    malformed = ["", "[]", "{", %({"command":"eval","code":"exit!"}), %({"command":"record","heap":"/etc/x"}),
                 %({"command":"finish"}), "[" * 1000, *noise]

    expect(malformed.map { answer_to(app.pid, "#{_1}\n")[:error] }).to all(start_with("the request is malformed"))
    expect(answer_to(app.pid, "x" * 20_000_000)).to include(error: "the request is longer than 1024 bytes")
    call(app.pid).tap { _1.write(%({"command":"record"}\n{"command":"cu)) }.close

    eventually("the profiler to rest") { at_rest?(app.pid) && descriptors(app.pid) == before }
    expect([row_of(app.pid)[:state], app.stderr]).to eq(["standby", ""])
  end

  it "takes eight calls and four recordings at once, and a forked child inherits none" do
    app = run_until_ready("trap('USR1') { fork { puts(Process.pid) || sleep } }\n#{busy}")
    sockets = ->(pid) { Dir["/proc/#{pid}/fd/*"].count { File.readlink(_1).start_with?("socket:") } }
    calls = Array.new(8) { call(app.pid) }
    answers = calls.first(5).map do |socket|
      socket.puts(%({"command":"record"}))
      eventually("the recording") do
        JSON.parse(socket.gets).then { _1["has_begun"] == false ? socket.puts(%({"command":"wait"})) : _1 }
      end
    end
    calls << eventually("the refused call's line") { call(app.pid) }

    expect(answers.map { _1["error"] }).to eq([nil, nil, nil, nil, "4 captures are under way already"])
    expect(call(app.pid, patience: 0.3)).to be_nil
    app.signal("USR1")
    child = eventually("the child") { app.stdout[/^\d+$/] }
    expect([sockets[app.pid], sockets[child]]).to eq([8, 0])
  end

  it "leaves alone a descriptor that the application has closed and opened again" do
    app = run_until_ready(<<~RUBY)
      require "socket"
      ready || await("#{scratch}/go")
      ours = Dir["/proc/self/fd/*"].find { File.symlink?(_1) && File.readlink(_1).start_with?("socket:") }
      near, far = UNIXSocket.pair
      mine = IO.for_fd(File.basename(ours).to_i).reopen(near)
      sleep 0.02 while Dir["/proc/self/task/*/comm"].any? { (File.read(_1) rescue "") == "ddprof-call\n" }
      mine.syswrite("mine")
      puts far.recv(100)
    RUBY
    socket = call(app.pid)
    scratch_file("go", "")

    expect([app.wait.stdout, socket.read]).to eq(["ready\nmine\n", ""])
  end
end
