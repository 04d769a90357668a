# frozen_string_literal: true

RSpec.describe "Jobs", :once do
  include IntegrationHelpers

  let(:active_jobs) { <<~RUBY }
    require "logger"
    require "active_job"
    ActiveJob::Base.logger = Logger.new(nil)
    class InvoiceJob < ActiveJob::Base
      before_perform { Burn.in_callback }
      def perform(total:) = Burn.in_invoice.then { puts "invoiced"; total }
    end
  RUBY

  it "labels Active Job's with their class, and leaves results and errors as they are" do
    run = run_burning(active_jobs + <<~RUBY)
      class FailingJob < ActiveJob::Base
        def perform = raise("boom")
      end
      p InvoiceJob.perform_now(total: 7)
      FailingJob.perform_now rescue puts $!.message
      Burn.afterwards
    RUBY

    expect(run.stdout).to eq "invoiced\n7\nboom\n"
    expect(%w[in_callback in_invoice afterwards].map { labels_at(run, _1) })
      .to eq [["InvoiceJob"], ["InvoiceJob"], [nil]]
    expect(request_counts(run)).to eq("InvoiceJob" => 1, "FailingJob" => 1)
  end

  it "leaves a job that is performed inline to the request that waits for it" do
    run = run_burning(active_jobs + <<~RUBY)
      app = ->(_env) { InvoiceJob.perform_now(total: 7); [200, {}, []] }
      DatadogProfiling::Middleware.new(app).call("REQUEST_METHOD" => "POST", "PATH_INFO" => "/orders")
    RUBY

    expect(labels_at(run, "in_invoice")).to eq ["POST /orders"]
    expect(request_counts(run)).to eq("POST /orders" => 1)
  end

  it "prefers the job's class to the name of a tracer's span around it" do
    run = run_burning(active_jobs + <<~RUBY)
      require "fake_opentelemetry"
      OpenTelemetry::Trace.in_span(1, kind: :consumer, name: "default process") { InvoiceJob.perform_now(total: 7) }
    RUBY

    expect(request_counts(run)).to eq("InvoiceJob" => 1)
  end

  it "labels those of a real Sidekiq, once each, with the class that Active Job wraps" do
    port = Tools.free_port
    redis = RubyProcess.new([Tools.redis_server, "--bind", "127.0.0.1", "--port", port.to_s, "--save", ""])
    eventually("Redis") { redis.stdout.match?(/ready to accept connections/i) }
    jobs = scratch_file("jobs.rb", <<~RUBY)
      #{active_jobs}
      $stdout.sync = true
      ActiveJob::Base.queue_adapter = :sidekiq
      class ResizeWorker
        include Sidekiq::Worker
        def perform = Burn.in_resize.then { puts "resized" }
      end
      2.times { ResizeWorker.perform_async }
      3.times { InvoiceJob.perform_later(total: 7) }
    RUBY

    sidekiq = start_ruby('load Gem.bin_path("sidekiq", "sidekiq")',
                         args: ["-r", jobs, "-c", "3"], flags: [*fixture_flags, "-rdatadog-profiling"],
                         env: { "DD_PROFILING_ENABLED" => "true", "REDIS_URL" => "redis://127.0.0.1:#{port}" })
    eventually("the jobs", timeout: 90) { sidekiq.stdout.scan(/^(invoiced|resized)/).size == 5 || !sidekiq.alive? }
    run = (sidekiq.alive? ? sidekiq.signal("TERM") : sidekiq).wait

    expect(%w[in_invoice in_resize].map { labels_at(run, _1) }).to eq [["InvoiceJob"], ["ResizeWorker"]]
    expect(request_counts(run)).to eq("InvoiceJob" => 3, "ResizeWorker" => 2)
    expect(run.profiles.flat_map { _1.metadata[:slowest_requests] }.map { _1[:request_id] })
      .to match_array(run.stdout.scan(/jid=(\h+) .*done/).flatten)
  end
end
