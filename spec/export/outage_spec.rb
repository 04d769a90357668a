# frozen_string_literal: true

RSpec.describe "An outage", :once do
  include ExportHelpers

  def against(agent, source, env = {}) = exporting(source, { "DD_TRACE_AGENT_URL" => agent.url, **env })

  { :reset => /reset|closed/, :hang => /no answer within 1s/, 429 => /429 T/, 503 => /503 S/ }.each do |fault, cause|
    it "of the kind #{fault} gets one warning and another try" do
      agent = Backend.new(DatadogUpload, script: [fault])
      child = against(agent, <<~RUBY, "DD_PROFILING_UPLOAD_TIMEOUT" => fault == :hang ? 1 : 30)
        first = Collector.flush
        wait_until { stats(:agent)[:waiting] == 0 }
        done [first, stats(:agent)]
      RUBY
      expect(result(child)).to match([false, include(delivered: 1, retried: be >= 1, dropped: 0, error: nil)])
      expect(agent.uploads.map(&:seq).uniq).to eq([0])
      expect(child.warnings).to contain_exactly(match(cause).and(include(agent.url)))
    end
  end

  [400, 413].each do |status|
    it "of the kind #{status} drops and counts the profiles, with one warning and one line at its end" do
      agent = Backend.new(DatadogUpload, script: [[status, {}, "no\nthanks"]] * 2)
      child = against(agent, "done [Array.new(3) { Collector.flush }, stats(:agent)]")
      expect(result(child)).to match([[false, false, true], include(delivered: 1, dropped: 2, retried: 0)])
      expect([agent.requests.size, agent.uploads.map(&:seq)]).to eq([3, [2]])
      expect(child.warnings).to match([include(status.to_s, "(no thanks)"), end_with("dropped meanwhile: 2.")])
    end
  end

  it "lasts as long as Retry-After says, even against a flush" do
    agent = Backend.new(DatadogUpload, script: [[429, { "retry-after" => "2" }]])
    against(agent, "2.times { Collector.flush }; wait_until { stats(:agent)[:delivered] == 2 }; done")
    expect(agent.requests[1].time - agent.requests[0].time).to be >= 2
  end

  it "of five periods with connections refused loses no profile and repeats none, at any destination" do
    agent, pyroscope = [DatadogUpload, PyroscopePush].map { |rules| Backend.new(rules, listening: false) }
    env = { "DD_TRACE_AGENT_URL" => agent.url, "DD_PROFILING_PYROSCOPE_URL" => pyroscope.url }
    child = start_exporting(<<~RUBY, env.merge("DD_PROFILING_UPLOAD_PERIOD" => 1))
      wait_until { burn(0.02) || %i[agent pyroscope].all? { |name| stats(name)[:delivered] >= 5 } }
      done stats(:agent)
    RUBY
    eventually("five periods") { child.profile_paths.size >= 5 }
    [agent, pyroscope].each(&:listen)

    expect(result(child.wait)).to include(dropped: 0, retried: be_positive)
    expect(agent.uploads.map(&:seq).sort).to eq((0...agent.uploads.size).to_a).and include(4)
    walls = pyroscope.uploads.flat_map(&:series).select { |series| series.labels["__name__"] == "wall" }
    starts = walls.map { |series| series.profile.time_nanos }
    expect(starts.sort.first(5)).to eq(child.profiles.first(5).map(&:time_nanos))
    expect(child.warnings).to match([include("Connection refused")] * 2)
  end

  it "that hangs holds up neither another destination, nor a fork, nor exit" do
    agent = Backend.new(DatadogUpload, script: [:hang] * 9)
    pyroscope = Backend.new(PyroscopePush)
    # An upload may last ten minutes, and the child gets one.
    env = { "DD_PROFILING_PYROSCOPE_URL" => pyroscope.url, "DD_PROFILING_UPLOAD_PERIOD" => 1,
            "DD_PROFILING_UPLOAD_TIMEOUT" => 600, "DD_PROFILING_SHUTDOWN_TIMEOUT" => 0.5 }
    child = against(agent, <<~RUBY, env)
      wait_until { burn(0.02) || stats(:pyroscope)[:delivered] >= 2 }
      flushing = Thread.new { Collector.flush }
      wait_until { flushing.stop? }
      Process.wait(fork { exit!(0) })
      puts JSON.generate([stats(:agent)])
    RUBY
    expect(result(child)).to include(delivered: 0, waiting: be >= 1)
    expect(agent.requests.size).to eq(1)
    expect(child.warnings).to include(include(agent.url, "no answer within DD_PROFILING_SHUTDOWN_TIMEOUT"))
  end

  it "leaves no descriptor open between attempts, and passes none to a program that is spawned during one" do
    skip "needs /proc" unless File.directory?("/proc/self/fd")
    agent = Backend.new(DatadogUpload, script: [200, [503, { "retry-after" => "60" }]])
    stuck = Backend.new(DatadogUpload, script: [:hang])
    child = against(agent, <<~RUBY, "DD_PROFILING_UPLOAD_TIMEOUT" => 600)
      def descriptors = Dir.children("/proc/self/fd").size
      before = [descriptors, `ls /proc/self/fd`]
      2.times { Collector.flush }
      idle = descriptors
      Collector.stop
      Collector.start(agent_url: #{stuck.url.dump})
      Thread.new { Collector.flush }
      wait_until { `ls -l /proc/\#{Process.pid}/fd`.include?("socket:") }
      done [before, [idle, `ls /proc/self/fd`]]
    RUBY
    expect(result(child).last).to eq(result(child).first)
  end

  it "does not come of forking during name lookups" do
    agent = Backend.new(nil, script: [200] * 100_000)
    child = exporting(<<~RUBY, { "DD_TRACE_AGENT_URL" => agent.url("localhost") })
      require "socket"
      Thread.new { loop { Collector.flush } }
      statuses = []
      until statuses.size >= 50 && stats(:agent)[:delivered] >= 50
        statuses << Process.wait2(fork { exit!(Addrinfo.getaddrinfo("localhost", nil).any?) }).last.success?
      end
      done statuses.uniq
    RUBY
    expect([result(child), child.warnings]).to eq([[true], []])
  end
end
