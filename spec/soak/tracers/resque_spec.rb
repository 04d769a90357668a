# frozen_string_literal: true

require_relative "agent"

RSpec.describe "A real Resque worker" do
  include IntegrationHelpers
  include Libraries

  let(:agent) { TracingAgent.new }

  def work_off(libraries, setup = "")
    flags = fixture_flags + flags_for(*libraries)
    port = Tools.free_port
    redis = RubyProcess.new([Tools.redis_server, "--bind", "127.0.0.1", "--port", port.to_s, "--save", ""])
    eventually("Redis") { redis.stdout.match?(/ready to accept connections/i) }
    run_ruby(<<~RUBY, flags:, env: { "DD_PROFILING_ENABLED" => "true", **agent.env })
      require "datadog-profiling"
      require "logger"
      require "active_job"
      require "resque"
      Resque.redis = "127.0.0.1:#{port}"
      ActiveJob::Base.logger = Logger.new(nil)
      ActiveJob::Base.queue_adapter = :resque
      #{setup}
      class Resize
        @queue = :default
        def self.perform(fails) = Burn.in_resize.then { raise "failed" if fails }
      end
      class InvoiceJob < ActiveJob::Base
        def perform = Burn.in_invoice
      end
      # As from another process. `enqueue` would have Resque list the hooks before the tracer has added its own.
      10.times { Resque.push(:default, class: "Resize", args: [_1.zero?]) }
      2.times { InvoiceJob.perform_later }
      Resque::Worker.new("default").work(0)
      p Resque.info.values_at(:processed, :failed)
    RUBY
  end

  def seconds_by_name(place)
    agent.samples.under("Burn.#{place}").by_label("trace endpoint").transform_values { _1 / 1e9 }
  end

  def expect_jobs(run)
    expect(run.stdout.lines.last).to eq "[12, 1]\n"
    expect(agent.profiles.map { _1.event["endpoint_counts"] }).to eq [{ "InvoiceJob" => 2, "Resize" => 10 }]
    expect(%w[in_resize in_invoice].map { seconds_by_name(_1) })
      .to match [{ "Resize" => be_within(0.2).of(1.05) }, { "InvoiceJob" => be_within(0.06).of(0.21) }]
  end

  it "sends twelve forked jobs in one upload, under their names" do
    expect_jobs work_off(["resque"])
  end

  it "does so under the datadog gem, with its spans" do
    run = work_off(%w[resque datadog], <<~RUBY)
      # The tracer instruments only gems, and a checkout is none.
      Gem.loaded_specs["resque"] ||= Gem::Specification.new("resque", Resque::VERSION)
      require "datadog"
      Datadog.configure { |c| c.tracing.instrument :resque }
    RUBY

    expect_jobs(run)
    traced = agent.spans.select { _1["resource"] == "Resize" }.map { [_1["span_id"]].pack("Q").unpack1("q") }
    expect(agent.samples.under("Burn.in_resize").by_label("local root span id").keys).to match_array(traced)
  end
end
