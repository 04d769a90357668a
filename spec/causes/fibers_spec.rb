# frozen_string_literal: true

RSpec.describe "A fiber" do
  let(:prelude) { <<~RUBY }
    require "#{SamplingHelpers::FIXTURES}/scheduler"
    def serve(name) = Context.begin_request(name).then { |request| yield.tap { request.finish } }
  RUBY

  def wall(samples) = samples.total("wall-time")

  it "that a scheduler has suspended has its own waits, with their stack, state, endpoint and labels" do
    run = run_sampled(prelude + <<~'RUBY')
      require "socket"
      SERVER = TCPServer.new("127.0.0.1", 0)
      SOCKET, OTHER_END = TCPSocket.new("127.0.0.1", SERVER.addr[1]), SERVER.accept
      def nap = sleep(0.3)
      def query = SOCKET.gets
      def rows = Enumerator.new { |out| loop { out << 1 } }.tap(&:next)
      took = {}
      Scheduler.run do
        Fiber.schedule { serve("Naps#show") { took[:nap] = wall_of { rows.then { |idle| nap && idle.next } } } }
        Fiber.schedule { DatadogProfiling.with_labels(db: "main") { took[:query] = wall_of { query } } }
        Fiber.schedule { sleep(0.2) && OTHER_END.syswrite("row\n") }
      end
      report(peer: "127.0.0.1:#{SERVER.addr[1]}", **took)
    RUBY
    nap, query = %w[nap query].map { run.samples.under("Object##{_1}") }

    expect(wall(nap.labelled("state" => "sleeping", "trace endpoint" => "Naps#show")))
      .to be_within(10).percent_of(run.json[:nap])
    expect(wall(query.labelled("state" => "network", "db" => "main", "peer" => run.json[:peer])))
      .to be_within(10).percent_of(run.json[:query])
    expect(wall(run.samples.labelled("trace endpoint" => "Naps#show"))).to be_within(15).percent_of(run.json[:nap])
  end

  it "that is still waiting is in each period once, and is collected if its scheduler abandons it" do
    run = run_sampled(<<~RUBY)
      #{prelude}
      def linger = sleep
      alive = nil
      Scheduler.run do
        20.times { Fiber.schedule { linger } }
        Fiber.schedule do
          2.times { sleep(0.2) && Collector.flush }
          Fiber.scheduler.waits.clear
          GC.start
          alive = ObjectSpace.each_object(Fiber).count
        end
      end
      report(alive:)
    RUBY

    run.profiles.first(2).each do |profile|
      expect(wall(profile.samples.under("Object#linger"))).to be_between(20 * 1.9e8, 20 * profile.duration_nanos * 1.1)
    end
    expect(run.json[:alive]).to be < 10
  end

  it "has its wait in a profile that begins inside it" do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_ENABLED" => nil })
      #{prelude}
      def nap = sleep(0.2)
      Scheduler.run { Fiber.schedule { $rows = DatadogProfiling.profile { nap }.top(type: :wall, limit: nil) } }
      report(nap: $rows.find { _1[:name] == "Object#nap" }[:total])
    RUBY

    expect(run.json[:nap]).to be >= 1.9e8
  end

  it "of an Enumerator works under whoever asks for the next value, under a scheduler too" do
    run = run_sampled(<<~RUBY)
      #{prelude}
      def produce = Enumerator.new { |out| loop { out << burn(0.05) } }
      def first(rows) = 3.times { rows.next }
      def second(rows) = 3.times { rows.next }
      produce.then { |rows| first(rows) && second(Enumerator.new { |out| loop { out << rows.next } }) }
      def scheduled = 3.times { produce.next }
      Scheduler.run { Fiber.schedule { scheduled } }
    RUBY
    work = run.samples.under("Object#burn")

    expect(%w[first second scheduled].map { work.under("Object##{_1}").total }).to all(be_within(6e7).of(1.5e8))
    expect(work.under("Scheduler#fiber")).to be_empty
  end

  it "of a server on the async gem, with 1,000 requests in flight, gives each endpoint its wall time", :once do
    run = run_fixture("async_server.rb", timeout: 120)
    sampled = run.samples.by_label("trace endpoint", "wall-time")

    expect(run.json[:in_flight]).to be >= 1000
    run.json[:took].each { |endpoint, took| expect(sampled[endpoint.to_s]).to be_within(5).percent_of(took) }
    expect(run.profiles.map { _1.metadata[:audit][:dropped] }).to all(be_empty)
  end
end
