# frozen_string_literal: true

require "net/http"

RSpec.describe "Rails under Puma", :once do
  include IntegrationHelpers

  let(:port) { Tools.free_port }

  def get(path) = Net::HTTP.start("127.0.0.1", port, nil) { |http| http.get(path) }

  def serve(puma_config = "", flags: [], env: {})
    rackup = scratch_file("config.ru", "require 'rails_app'\nrun App")
    config = scratch_file("puma.rb", <<~RUBY)
      environment "production"
      rackup #{rackup.inspect}
      bind "tcp://127.0.0.1:#{port}"
      workers 2
      raise_exception_on_sigterm false
      #{puma_config}
    RUBY
    env = { "DD_PROFILING_SHUTDOWN_TIMEOUT" => "20", **env }
    puma = start_ruby("require 'puma/cli'; Puma::CLI.new(ARGV).run", args: ["-C", config], env:,
                                                                     flags: fixture_flags + flags)
    eventually("Puma's workers", timeout: 90) { puma.stdout.scan(/Worker \d .* booted/).size == 2 || !puma.alive? }
    raise puma.inspect unless puma.alive?

    yield
    puma.signal("TERM").wait
  end

  it "labels the whole of every request, however it is answered" do
    statuses = nil
    run = serve("preload_app!", env: { "DD_PROFILING_ENABLED" => "true", "LOAD" => "after Rails" }) do
      statuses = %w[/issues/1 /issues/export /events /issues/crash /ping /admin/queues /nothing].map { get(_1).code }
    end

    expect(statuses).to eq %w[200 200 200 500 200 200 404]
    expect(%w[before_routing in_view in_body in_live_thread].flat_map { labels_at(run, _1) })
      .to eq %w[IssuesController#show IssuesController#show IssuesController#export EventsController#index]
    expect(request_counts(run)).to eq(
      "IssuesController#show" => 1, "IssuesController#export" => 1, "EventsController#index" => 1,
      "IssuesController#crash" => 1, "PingsController#show" => 1, "GET /admin/*" => 1, "GET (not found)" => 1
    )
    expect(run.warnings).to be_empty
  end

  it "gets each worker's requests in that worker's profile, when loaded before Rails" do
    served = []
    run = serve(flags: ["-rdatadog-profiling"], env: { "DD_PROFILING_ENABLED" => "true" }) do
      eventually("both workers to answer") do
        served.concat(Array.new(4) { Thread.new { get("/issues/2").body.to_i } }.map(&:value)).uniq.size == 2
      end
    end

    expect(run.warnings).to be_empty
    counted = run.profiles.map(&:metadata).to_h { [_1.dig(:process, :pid), _1[:endpoints].sum { |one| one[:count] }] }
    expect(counted.reject { |_, count| count.zero? }).to eq served.tally
    expect(labels_at(run, "in_view")).to eq ["IssuesController#show"]
  end

  it "labels requests when the profiler starts after the application has initialized" do
    run = serve(<<~RUBY, env: { "LOAD" => "after Rails" }) { get("/issues/1") }
      preload_app!
      on_worker_boot { DatadogProfiling::Collector.start }
    RUBY

    expect(%w[before_routing in_view].flat_map { labels_at(run, _1) }).to eq ["IssuesController#show"] * 2
  end
end
