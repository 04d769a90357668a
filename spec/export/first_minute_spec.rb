# frozen_string_literal: true

RSpec.describe "A start with no destination set", :once do
  # The agent's usual place is moved to one of the spec's own.
  def start(place, env = {})
    run_ruby(<<~RUBY, env: { "DD_PROFILING_OUTPUT_DIR" => nil, **env })
      require "datadog-profiling"
      DatadogProfiling::Collector.stats
      settings = DatadogProfiling.const_get(:Settings)
      place = #{place.inspect}
      settings::Destinations.define_method(:default_agent) { place.start_with?("/") ? place : settings::Url.parse(place) }
      DatadogProfiling::Collector.start
      Process.wait(fork { nil })
      warn "started"
    RUBY
  end

  it "says once, at the start, that no agent answers, and how to write to a folder" do
    ["127.0.0.1:#{Tools.free_port}", "#{scratch}/apm.socket"].each do |place|
      said = start(place).stderr.lines(chomp: true)

      expect(said.first(2)).to match([/no Datadog agent answers at #{place}\. .*DD_PROFILING_OUTPUT_DIR=/, "started"])
    end
  end

  it "says nothing if an agent answers" do
    agents = [Backend.new(DatadogUpload), Backend.new(DatadogUpload, socket: "#{scratch}/apm.socket")]

    expect([agents.first.url, "#{scratch}/apm.socket"].map { start(_1).stderr }).to eq(["started\n"] * 2)
  end

  it "says nothing of that if a destination was asked for" do
    place = "127.0.0.1:#{Tools.free_port}"
    chosen = [{ "DD_PROFILING_OUTPUT_DIR" => scratch }, { "DD_TRACE_AGENT_URL" => place }]

    expect(chosen.map { start(place, _1).stderr }).to all(start_with("started\n"))
  end
end
