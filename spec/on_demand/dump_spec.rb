# frozen_string_literal: true

require_relative "support/running"

RSpec.describe "dump" do
  include CommandLine
  include Running

  let(:threads) do
    <<~RUBY
      require "fiddle"
      require "socket"
      def in_c(name, argument)
        Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], [Fiddle::TYPE_VOIDP], Fiddle::TYPE_INT, need_gvl: true).call(argument)
      end
      def nap = sleep
      def waits?(thread) = thread.stop? && %w[sleep synchronize read].include?(thread.backtrace_locations[0].base_label)
      def named(name, &) = Thread.new(&).tap { _1.name = name }.tap { |thread| Thread.pass until waits?(thread) }
      lock = Mutex.new
      server = TCPServer.new("127.0.0.1", 0)
      client = TCPSocket.new("127.0.0.1", server.addr[1])
      all = [named("holder") { job("Report") { lock.synchronize { nap } } },
             named("waiter") { lock.synchronize { nil } },
             named("reader\\e[2J") { client.read(1) }]
      named("killed") { sleep }.kill.join
      puts JSON.generate(port: server.addr[1], stacks: all.to_h { [_1.name, _1.backtrace_locations.map { |it| [it.path, it.lineno] }] })
    RUBY
  end

  def truth(app) = JSON.parse(app.stdout.lines.first)

  def by_name(pid) = threads_of(pid).to_h { |thread| [thread[:name], thread] }

  # Ruby 4.0 shows a built-in method that is written in Ruby at its caller's place.
  def places(thread)
    thread[:frames].reverse.each_with_object([]) do |frame, shown|
      is_hidden = RUBY_VERSION >= "4" && frame[:file].start_with?("<internal:")
      shown.unshift(is_hidden ? shown.first : frame.values_at(:file, :line))
    end
  end

  def clock = Process.clock_gettime(Process::CLOCK_MONOTONIC)

  it "has Ruby's own backtraces, the states and the endpoints, while a C call sleeps with the GVL" do
    started = clock
    app = run_until_ready("#{threads}\njob('Stuck') { ready || in_c('sleep', 600) }")
    eventually("the call") { File.read("/proc/#{app.pid}/stat").split[2] == "S" }
    sleep 0.3
    seen = by_name(app.pid)

    expect(seen.except("main").transform_values { places(_1) }).to eq(truth(app)["stacks"])
    expect(seen.transform_values { _1[:state] })
      .to eq("main" => "holding gvl", "holder" => "sleeping", "waiter" => "blocked", "reader\e[2J" => "network")
    expect(seen["main"][:frames].map { _1[:name] }).to start_with("Fiddle::Function#call", "Object#in_c")
    expect(seen["main"][:request]).to match(endpoint: "Stuck", seconds: be_between(0.3, clock - started))
    expect(seen["waiter"][:lock_holder]).to eq(seen["holder"][:number])
    expect(seen["reader\e[2J"][:peer]).to eq("127.0.0.1:#{truth(app)["port"]}")
    known = [*(:seconds if SamplingHelpers.gvl_events?), *(:asleep_seconds if File.exist?("/proc/self/sched"))]
    expect(seen["holder"].slice(:seconds, :asleep_seconds).compact)
      .to match(known.to_h { |key| [key, be_between(0.2, clock - started)] })
  end

  it "shows a C call that spins with the GVL while the Collector runs, and prints the threads' text harmlessly" do
    app = run_until_ready(<<~RUBY, Running::ENABLED)
      #{threads}
      spin_lock = Fiddle::Pointer.malloc(8).tap { Fiddle::Function.new(Fiddle::Handle::DEFAULT["pthread_spin_init"], [Fiddle::TYPE_VOIDP, Fiddle::TYPE_INT], Fiddle::TYPE_INT).call(_1, 0) }
      job("Spin") { 2.times { |round| (ready if round == 1) || in_c("pthread_spin_lock", spin_lock) } }
    RUBY
    text = eventually("the call") { cli("dump", app.pid.to_s).stdout.then { _1 if _1.include?("Object#in_c") } }

    expect(text).to match(/^Thread \d+ "main": running.*, in Spin for .*\n  > Fiddle::Function#call  script.rb:4\n/)
    expect(text).to match(/"waiter": blocked.* on a lock that Thread \d+ "holder" has/)
    expect(text).to include("reader [2J")
  end

  it "gives what public calls can, and says why the rest is missing" do
    public_only = { **Running::STANDBY, "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => "false" }
    busy = run_until_ready("def crunch = loop { spin(1000) }\njob('Busy') { ready || crunch }", public_only)
    idle = run_until_ready("job('Idle') { ready || sleep }", public_only)
    eventually("the sleep") { File.read("/proc/#{idle.pid}/stat").split[2] == "S" }

    expect(threads_of(busy.pid).first[:frames].map { _1[:name] }).to include("Object#crunch")
    expect(cli("dump", idle.pid.to_s).stdout)
      .to include("stacks are missing, because there is no private VM", "in Idle")
  end
end
