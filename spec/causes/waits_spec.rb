# frozen_string_literal: true

RSpec.describe "The cause of a wait" do
  let(:prelude) { <<~RUBY }
    def named(name) = Thread.new { (Thread.current.name = name.to_s) && yield }
    def serve(name) = Context.begin_request(name).then { |request| yield.tap { request.finish } }
    require "fiddle"
    USLEEP = Fiddle::Function.new(Fiddle::Handle::DEFAULT["usleep"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT, need_gvl: true)
    def stall(seconds) = USLEEP.call((seconds * 1e6).to_i).zero? || abort("the call was interrupted")
  RUBY

  def wall(samples) = samples.total("wall-time")

  def commonest(samples, *keys) = keys.map { |key| samples.by_label(key, "wall-time").max_by(&:last).first }

  describe "in a C call that keeps the GVL" do
    SamplingHelpers::MODES.first(2).each do |mode, env|
      it "is that call, though it is the first and the process was idle, #{mode}" do
        run = run_sampled("#{prelude}\nsleep 0.1\nreport(took: serve('Slow#show') { wall_of { stall(0.5) } })", env:)
        stalled = run.samples.under("Object#stall").at_leaf("Fiddle::Function#call")

        expect(wall(stalled)).to be_within(12).percent_of(run.json[:took])
        expect(commonest(stalled, "state", "trace endpoint")).to eq(["holding gvl", "Slow#show"])
      end
    end

    it "is that call and not the next line, when each is short" do
      run = run_sampled(<<~RUBY, env: { "DD_PROFILING_SAMPLE_INTERVAL_MS" => 4 })
        #{prelude}
        def compute = burn(0.003)
        report(stalled: Array.new(200) { compute || wall_of { stall(rand(0.003..0.006)) } }.sum)
      RUBY
      innocent = run.samples.under("Object#compute").labelled("state" => "had cpu")

      expect(wall(run.samples.under("Object#stall"))).to be_within(30).percent_of(run.json[:stalled])
      expect(wall(innocent)).to be < 1.25 * innocent.total
    end

    it "is said to be unknown with public calls only, and is not given to the next line" do
      run = run_sampled("#{prelude}\ndef compute = burn(0.1)\ncompute || stall(0.4) && compute",
                        env: SamplingHelpers::MODES["with public calls only"])

      expect(wall(run.samples.under("Object#compute").labelled("state" => "had cpu"))).to be < 3e8
      expect(run.profiles.first.metadata[:audit][:notes]).to include(/lacks.*C methods that block with the GVL/)
    end
  end

  it "may be unknown with public calls only, but the wait counts though its thread ends before any other runs" do
    run = run_sampled(<<~RUBY, env: SamplingHelpers::MODES["with public calls only"])
      #{prelude}
      napper = named(:napper) { wall_of { sleep 0.5 } }
      Thread.pass until napper.stop?
      report(took: napper.value)
    RUBY

    expect(wall(run.samples.labelled("thread name" => "napper"))).to be_within(20).percent_of(run.json[:took])
  end

  it "is the lack of a core, with the GVL and without, while another process has that" do
    core = File.read("/proc/self/status")[/Cpus_allowed_list:\s*(\d+)/, 1]
    run = run_sampled(<<~RUBY)
      require "zlib"
      NOISE = Random.new(1).bytes(1_000_000)
      def work = for_cpu(0.4) { burn(0.02) || sleep(0.001) }
      def squeeze = for_cpu(0.3) { Zlib.deflate(NOISE) }
      def queued = File.read("/proc/thread-self/schedstat").split[1].to_i
      system("taskset", "-apc", #{core.dump}, $$.to_s, out: File::NULL, exception: true)
      2.times { spawn("sh", "-c", "while :; do :; done") }
      report(**%i[work squeeze].to_h { |name| [name, -queued + (send(name) || queued)] })
    RUBY

    run.json.first(SamplingHelpers.gvl_events? ? 2 : 0).each do |name, queued|
      expect(wall(run.samples.under("Object##{name}").labelled("state" => "waiting for cpu")))
        .to be_between(0.5 * queued, 1.3 * queued)
    end
    expect(wall(run.samples.labelled("state" => "had cpu"))).to be < 1.2 * run.samples.total
  end

  it "is each holder of a Mutex or Monitor in turn, by its endpoint or else its name" do
    run = run_sampled(<<~RUBY)
      #{prelude}
      require "monitor"
      def queue_up(lock)
        threads = [-> { named(:exporter) { lock.synchronize { sleep 0.3 } } },
                   -> { Thread.new { serve("Reports#show") { lock.synchronize { sleep 0.5 } } } }]
        threads.each { |start| start.call.then { |thread| Thread.pass until thread.stop? } }
        lock.synchronize { nil }
      end
      [Mutex, Monitor].map { |kind| named(kind) { queue_up(kind.new) } }.each(&:join)
    RUBY

    [Thread::Mutex, Monitor].each do |kind|
      blocked = run.samples.labelled("thread name" => kind.name, "state" => "blocked")
      expect(blocked.by_label("lock holder", "wall-time"))
        .to include("exporter" => be_within(1e8).of(3e8), "Reports#show" => be_within(1e8).of(5e8))
    end
  end

  it "is a process, a pipe or the peer of a socket, and never the address of a client" do
    run = run_sampled(prelude + <<~'RUBY')
      %w[io/wait open3 socket].each { require _1 }
      tcp, unix = TCPServer.new("127.0.0.1", 0), UNIXServer.new("db.sock")
      connect = -> { TCPSocket.new("127.0.0.1", tcp.addr[1]) }
      kept = [pipe = IO.pipe, connect.call, accepted = tcp.accept]
      # As a database driver waits: in a C method of its own, on a descriptor that belongs to no IO.
      driver = Fiddle::Function.new(Fiddle::Handle::DEFAULT["rb_thread_wait_fd"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT,
                                    need_gvl: true)
      waits = { system: -> { system("sleep 0.3") }, backticks: -> { `sleep 0.3` }, open3: -> { Open3.capture2("sleep 0.3") },
                pipe: -> { pipe[0].wait_readable(0.3) }, read: -> { connect.call.read }, client: -> { accepted.read },
                wait: -> { connect.call.wait_readable(0.3) }, unix: -> { UNIXSocket.new("db.sock").gets },
                select: -> { IO.select([connect.call], nil, nil, 0.3) },
                driver: -> { driver.call(kept.push(connect.call).last.fileno) } }
      waits.to_h { |name, wait| [name, named(name, &wait)] }.values_at(:system, :backticks, :open3).each(&:join)
      Collector.stop
      report(peer: "127.0.0.1:#{tcp.addr[1]}", kept: [kept, unix].size)
    RUBY
    remote = ["network", run.json[:peer]]
    expected = { system: ["process", nil], backticks: ["process", nil], open3: ["process", nil], pipe: ["io", nil],
                 read: remote, wait: remote, select: remote, driver: remote, unix: ["network", "db.sock"],
                 client: ["network", nil] }
    of_thread = ->(name) { commonest(run.samples.labelled("thread name" => name.to_s), "state", "peer") }

    expect(expected.to_h { |name, _| [name, of_thread.call(name)] }).to eq(expected)
  end

  it "is the pool, for a connection of Active Record or of the connection_pool gem", :once do
    run = run_sampled(<<~RUBY)
      #{prelude}
      %w[active_record connection_pool].each { require _1 }
      ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: "pool.db", pool: 1)
      pools = { record: ActiveRecord::Base.connection_pool.method(:with_connection),
                gem: ConnectionPool.new(size: 1) { Object.new }.method(:with) }
      pools.flat_map do |name, pool|
        taken = Queue.new
        [named(:user) { pool.call { taken.push(1) && Queue.new.then { |own| Thread.new { sleep(0.3) && own.close } && own.pop } } },
         named(name) { taken.pop && pool.call { nil } }]
      end.each(&:join)
    RUBY

    expect(%w[record gem user].map { commonest(run.samples.labelled("thread name" => _1), "state").first })
      .to eq(["connection pool", "connection pool", "waiting"])
  end

  it "leaves the application its own labels of those names" do
    run = run_sampled(<<~RUBY)
      require "socket"
      server = TCPServer.new("127.0.0.1", 0)
      DatadogProfiling.with_labels(peer: "billing") { IO.select([TCPSocket.new("127.0.0.1", server.addr[1])], [], [], 0.1) }
    RUBY

    expect([commonest(run.samples.at_leaf("IO.select"), "state", "peer"), run.warnings])
      .to eq([%w[network billing], []])
  end

  it "belongs to the request that started its thread, but not once that has finished" do
    run = run_sampled(<<~RUBY)
      #{prelude}
      def during = sleep(0.1)
      def afterwards = sleep(0.1)
      jobs = Queue.new
      pool = serve("Orders#index") do
        %i[new start fork].map { |way| Thread.send(way) { Thread.new { during }.join } }.each(&:join)
        Thread.new { jobs.pop.call }
      end
      jobs.push(-> { afterwards }) && pool.join
    RUBY

    expect(run.samples.under("Object#during").by_label("trace endpoint", "wall-time"))
      .to match("Orders#index" => be > 2e8)
    expect(run.samples.under("Object#afterwards").by_label("trace endpoint", "wall-time").keys).to eq([nil])
  end
end
