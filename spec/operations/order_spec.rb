# frozen_string_literal: true

RSpec.describe "The operations of single requests" do
  let(:prelude) { <<~RUBY }
    require "json"
    def op(kind, name, &) = DatadogProfiling.operation(kind, name, &)
    def serve(path, id, &block)
      app = DatadogProfiling::Middleware.new(proc { [200, {}, []].tap(&block) })
      app.call({ "REQUEST_METHOD" => "GET", "PATH_INFO" => path, "HTTP_X_REQUEST_ID" => id })
    end
  RUBY

  def operations(profile) = profile.samples.select { _1.values["operation-count"].positive? }

  def times(sample) = sample.labels.values_at("first_start_ns", "last_end_ns")

  it "have their order, inside their view and their request, on the clock of the samples" do
    run = run_profiled(prelude + <<~'RUBY')
      File.write("late.rb", "")
      def now = Process.clock_gettime(Process::CLOCK_REALTIME, :nanosecond)
      serve("/", "a") do
        op(:view, "page") do
          20.times { |at| op(:step, at) { nil } }
          require "./late"
          op(:view, "page") { 2.times { op(:step, "twice") { ($inside ||= []) << now; sleep 0.03 } } }
        end
      end
      op(:step, "outside") { nil }
      puts JSON.generate($inside)
    RUBY
    all = operations(run.profiles.first)
    request = run.profiles.first.metadata[:slowest_requests].first
    steps = [*"0".."19", "twice"].map { times(all.labelled("operation step" => _1).first) }
    views = all.labelled("operation view" => "page", "operation step" => nil, "operation require" => nil)
    outer, inner = views.sort_by { _1.stack.size }.map { times(_1) }
    events = [request[:start_ns], outer[0], steps[..-2], times(all.labelled("operation require" => /late/).first),
              inner[0], steps.last, inner[1], outer[1], request[:start_ns] + request[:time].values.sum].flatten

    expect(events).to eq(events.sort.uniq)
    expect(steps.last).to match([be < run.json.first + 10_000_000, be > run.json.last + 20_000_000])
    expect(times(all.labelled("operation step" => "outside").first)).to eq([nil, nil])
  end

  it "are kept for the five slowest of each endpoint, in the folder and in a block", :once do
    run = run_profiled(prelude + <<~'RUBY')
      DatadogProfiling.profile(output: "#{ENV["DD_PROFILING_OUTPUT_DIR"]}/block.pprof") do
        40.times { |at| serve("/fast", "fast-#{at}") { at.succ.times { op(:step, "a") { nil } } } }
        Array.new(22) { |at| Thread.new { serve("/slow", "slow-#{at}") { op(:step, "b") { sleep 0.3 } } } }.each(&:join)
      end
    RUBY

    expect(run.profiles.size).to eq(2)
    run.profiles.each do |profile|
      slowest, extras = profile.metadata.values_at(:slowest_requests, :slowest_of_endpoints)
      counts = extras.to_h { [_1[:id], Integer(_1[:request_id].delete_prefix("fast-")) + 1] }

      expect([slowest, extras].map { |list| list.map { _1[:endpoint] }.tally })
        .to eq([{ "GET /slow" => 20 }, { "GET /fast" => 5 }])
      expect(operations(profile).labelled("operation step" => "a").by_label("request id", "operation-count"))
        .to eq(nil => (1..40).sum - counts.values.sum, **counts)
    end
  end

  it "send their times to no backend, and leave those keys to an application that uses them", :once do
    agent, pyroscope, otlp = servers = [DatadogUpload, PyroscopePush, OtlpExport].map { Backend.new(_1) }
    env = { "DD_TRACE_AGENT_URL" => agent.url, "DD_PROFILING_PYROSCOPE_URL" => pyroscope.url,
            "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => otlp.url }
    run = run_profiled(ExportHelpers::PRELUDE + prelude + <<~RUBY, env:)
      serve("/", "a") { DatadogProfiling.with_labels(first_start_ns: "mine") { op(:step, "a") { burn } } }
      done Collector.flush
    RUBY
    sent = [[agent.uploads.first.profile.samples], pyroscope.uploads.first.series.map { _1.profile.samples },
            otlp.uploads.first.samples.values]

    expect(times(operations(run.profiles.first).labelled("operation step" => "a").first)).to match(["mine", Integer])
    expect(sent.map { |lists| lists.flat_map(&:to_a).flat_map { times(_1) }.compact.uniq }).to all eq(["mine"])
    expect([run.warnings, *servers.map(&:violations)]).to all be_empty
  end
end
