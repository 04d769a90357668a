# frozen_string_literal: true

require "etc"

# Each program measures its own truth with the system's clocks, and runs for CPU time so that load changes nothing.
RSpec.describe "time" do
  let(:fine) { { "DD_PROFILING_SAMPLE_INTERVAL_MS" => 4 } }

  # How far the profile is from the truth for each method, in points of all the truth.
  def errors(run, type = "cpu-time")
    truth = run.json
    samples = run.samples
    truth.to_h { |name, value| [name, 100.0 * (samples.under(/#{name}\z/).total(type) - value) / truth.values.sum] }
  end

  def main_state(samples) = samples.by_label("state", "wall-time").max_by(&:last).first

  def be_all_within(points) = satisfy("be within #{points} points") { |errors| errors.values.all? { _1.abs <= points } }

  SamplingHelpers::MODES.each do |mode, env|
    it "is split between methods as they burned it, #{mode}" do
      run = run_sampled(<<~RUBY, env: { **fine, **env })
        def light = burn(0.05)
        def heavy = burn(0.15)
        spent = Hash.new(0)
        5.times { %i[light heavy].each { |name| spent[name] += cpu_of { send(name) } } }
        report(**spent)
      RUBY

      expect(errors(run)).to be_all_within(8)
    end

    it "goes to the method that waited, with its state, #{mode}" do
      run = run_sampled(<<~RUBY, env: { **fine, **env })
        require "io/wait"
        require "socket"
        READER, WRITER = UNIXSocket.pair
        def nap = sleep(0.06)
        def listen = READER.wait_readable(0.14)
        waited = Hash.new(0)
        5.times { %i[nap listen].each { |name| waited[name] += wall_of { send(name) } } }
        report(**waited)
      RUBY

      expect(errors(run, "wall-time")).to be_all_within(8)
      expect(%w[nap listen].map { main_state(run.samples.under("Object##{_1}")) }).to eq(%w[sleeping network])
    end
  end

  it "goes to a C method that holds the GVL, as the leaf" do
    run = run_sampled(<<~RUBY, env: fine)
      HAYSTACK = Array.new(1_000_000) { |i| i }
      report(max: cpu_of { for_cpu(0.6) { HAYSTACK.max } })
    RUBY

    expect(run.samples.at_leaf("Array#max").total).to be_within(8).percent_of(run.json[:max])
  end

  SamplingHelpers::MODES.first(SamplingHelpers.gvl_events? ? 3 : 1).each do |mode, env|
    it "goes to code that released the GVL, while another thread runs Ruby, #{mode}" do
      run = run_sampled(<<~RUBY, env:)
        require "zlib"
        NOISE = Random.new(1).bytes(2_000_000)
        def squeeze = for_cpu(1.5) { Zlib.deflate(NOISE) }
        def compute = for_cpu(1.5) { burn(0.002) || Thread.pass }
        rival = Thread.new { cpu_of { compute } }
        report(squeeze: cpu_of { squeeze }, compute: rival.value)
      RUBY

      expect(errors(run)).to be_all_within(6)
      expect(run.samples.at_leaf("Zlib.deflate").total).to be > 0.7 * run.json[:squeeze]
    end
  end

  it "is sampled on a thread that other processes keep preempting, with public calls only", :once do
    (Etc.nprocessors * 2).times { start_ruby("loop {}") }
    run = run_sampled("def work = burn(0.5)\nwork", env: SamplingHelpers::MODES["with public calls only"])
    working = run.samples.under("Object#work").map { |sample| sample.values["cpu-time"] }

    expect(working.sum).to be_within(10).percent_of(5e8)
    expect(working.max).to be < 4e7
  end

  it "goes to short bursts of work, and not to the sleeps between them" do
    run = run_sampled(<<~RUBY, env: fine)
      def work = burn(rand(0.001..0.002))
      def rest = sleep(0.001)
      spent = Hash.new(0)
      for_cpu(1) { %i[work rest].each { |name| spent[name] += cpu_of { send(name) } } }
      report(**spent)
    RUBY

    expect(errors(run)).to be_all_within(8)
  end

  it "is split evenly over a burst that recurs in a rhythm", :once do
    run = run_sampled(<<~RUBY)
      def early = spin(ROUNDS * 2)
      def late = spin(ROUNDS)
      ROUNDS = 100_000 * 550_000 / Array.new(50) { cpu_of { spin(100_000) } }.min
      spent = Hash.new(0)
      for_cpu(12) { %i[early late].each { |name| spent[name] += cpu_of { send(name) } } && sleep(0.0005) }
      report(**spent)
    RUBY

    expect(errors(run)).to be_all_within(9)
  end

  it "is split evenly over a round that takes exactly one interval", :once do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_SAMPLE_INTERVAL_MS" => 40 })
      def until_cpu(edge) = (spin(20_000) while cpu_now < edge)
      def update(edge) = until_cpu(edge)
      def draw(edge) = until_cpu(edge)
      spent = Hash.new(0)
      edge = cpu_now
      for_cpu(4) { %i[update draw].each { |name| spent[name] += cpu_of { send(name, edge += 20_000_000) } } }
      report(**spent)
    RUBY

    expect(errors(run)).to be_all_within(20)
  end

  it "is counted for threads that live for less than an interval" do
    run = run_sampled(<<~RUBY)
      def brief = burn(rand(0.002..0.004))
      report(brief: Array.new(700) { Thread.new { cpu_of { brief } }.value }.sum)
    RUBY

    expect(errors(run)).to be_all_within(25)
  end

  it "adds up to the life of a thread that works and waits in small steps" do
    run = run_sampled("def live = 300.times { burn(0.001) || sleep(0.001) }\nreport(live: wall_of { live })", env: fine)

    expect(errors(run, "wall-time")).to be_all_within(8)
  end

  it "tells locks, queues, conditions and files apart" do
    samples = run_sampled(<<~RUBY).samples
      mutex = Mutex.new.lock
      reader, = IO.pipe.tap { |pipe| $kept = pipe }
      waits = { lock: -> { mutex.lock }, queue: -> { Queue.new.pop }, read: -> { reader.read }, sleep: -> { sleep },
                condition: -> { Mutex.new.then { |own| own.synchronize { ConditionVariable.new.wait(own) } } } }
      threads = waits.map { |name, wait| Thread.new { wait.call }.tap { |thread| thread.name = name.to_s } }
      Thread.pass until threads.all?(&:stop?)
      sleep 0.3
    RUBY

    expect(%w[lock queue read sleep condition].map { main_state(samples.labelled("thread name" => _1)) })
      .to eq(%w[blocked waiting io sleeping waiting])
  end

  describe "waiting for the GVL", if: SamplingHelpers.gvl_events? do
    it "matches what four busy threads measure themselves" do
      run = run_sampled(<<~'RUBY')
        # A step of this loop takes microseconds, unless the thread has lost the GVL.
        def compete
          waited = 0
          last = wall_now
          for_cpu(0.45) do
            spin(200)
            now = wall_now
            waited += now - last if now - last > 60_000_000
            last = now
          end
          waited
        end
        threads = Array.new(4) { Thread.new { started = wall_now; [compete, wall_now - started] } }
        report(**%i[waited lived].zip(threads.map(&:value).transpose.map(&:sum)).to_h)
      RUBY
      waited = run.samples.under("Object#compete").labelled("state" => "waiting for gvl").total("wall-time")

      expect(waited).to be_within(0.05 * run.json[:lived]).of(run.json[:waited])
      expect(run.profiles.first.metadata[:audit][:gvl_wait_ns]).to be >= 0.95 * waited
    end

    it "names the endpoint that held it, and splits the time of the request that waited" do
      run = run_sampled(<<~RUBY)
        def serve(name) = Context.begin_request(name).then { |request| yield.tap { request.finish } }
        hog = Thread.new { serve("Hog#show") { burn(0.6) } }
        serve("Quick#show") { sleep 0.002 while hog.alive? }
      RUBY
      waits = run.samples.labelled("trace endpoint" => "Quick#show", "state" => "waiting for gvl")
      quick = run.profiles.first.metadata[:slowest_requests].find { |request| request[:endpoint] == "Quick#show" }

      expect(waits.labelled("gvl holder" => "Hog#show").total("wall-time")).to be > 0.9 * waits.total("wall-time")
      expect(quick[:time][:gvl_wait_ns]).to be > 4e8
      expect(quick[:time][:gvl_wait_ns]).to be_within(10).percent_of(waits.total("wall-time"))
    end

    it "counts as plain waiting when GVL profiling is off" do
      run = run_sampled("Array.new(2) { Thread.new { burn(0.25) } }.each(&:join)",
                        env: { "DD_PROFILING_GVL_ENABLED" => "0" })

      expect(run.samples.under("Object#burn").by_label("state", "wall-time").keys)
        .to contain_exactly("had cpu", "unknown")
    end
  end

  describe "garbage collection" do
    let(:program) do
      <<~RUBY
        KEPT = Array.new(300_000) { |i| i.to_s }
        def litter = for_cpu(0.6) { 1000.times { "x" * 100 } }
        def collect = 10.times { GC.start }
        Collector.flush
        request = Context.begin_request("Litter#show")
        before = GC.stat(:time)
        spent = cpu_of { litter || collect }
        report(spent:, gc: (GC.stat(:time) - before) * 1_000_000)
        request.finish
      RUBY
    end

    SamplingHelpers::MODES.each do |mode, env|
      it "appears once, as long as GC.stat says, above the code that set it off, #{mode}" do
        run = run_sampled(program, env:)
        samples = run.profiles.last.samples.labelled("trace endpoint" => "Litter#show")
        collecting = samples.at_leaf("Garbage Collection").labelled("event" => "gc", "state" => "had cpu")

        expect(collecting.total).to be_within(10).percent_of(run.json[:gc])
        expect(collecting.by_label("gc type").keys).to contain_exactly("minor", "major")
        expect(samples.total).to be_within(12).percent_of(run.json[:spent])
        expect(collecting.under("Object#litter").by_label("gc type")).to include("minor")
        expect(collecting.under("Object#collect").map { _1.labels.values_at("gc type", "gc cause", "gc reason") })
          .to include(["major", "GC.start()", "requested (FORCE)"])
      end
    end

    it "is sampled like other CPU time when GC profiling is off" do
      run = run_sampled(program, env: { **fine, "DD_PROFILING_GC_ENABLED" => "false" })
      samples = run.profiles.last.samples

      expect(samples.total).to be_within(8).percent_of(run.json[:spent])
      expect(samples.by_label("gc type").keys).to eq([nil])
    end
  end
end
