# frozen_string_literal: true

RSpec.describe "Tracers" do
  include IntegrationHelpers

  def spans_at(run, place) = ["span id", "local root span id"].flat_map { |key| labels_at(run, place, key) }

  describe "the datadog gem" do
    it "gives each fiber's samples its span, and a web request its last resource" do
      run = run_burning(<<~RUBY)
        require "fake_datadog"
        Datadog.trace(10, type: "web", resource: "rack.request") do |root|
          Datadog.trace(2**64 - 1) { Burn.in_child }
          Fiber.new { Datadog.trace(30, type: "sql", resource: "SELECT 1") { Burn.in_fiber; Fiber.yield } }.resume
          Burn.in_root
          root.resource = "Api::Users GET /users"
        end
        Burn.afterwards
      RUBY

      expect(%w[in_child in_fiber in_root afterwards].map { spans_at(run, _1) })
        .to eq [[-1, 10], [30, 30], [10, 10], [nil, nil]]
      expect(labels_at(run, "in_child", "trace id")).to eq ["8000000000000000000000000000000a"]
      expect(labels_at(run, "in_child")).to eq ["Api::Users GET /users"]
      expect(request_counts(run)).to eq("Api::Users GET /users" => 1)
    end

    it "counts a request once on either side of the middleware, under the better name" do
      run = run_burning(<<~RUBY)
        require "fake_datadog"
        def ours(path, &app) = DatadogProfiling::Middleware.new(app).call("REQUEST_METHOD" => "GET", "PATH_INFO" => path)
        def theirs(resource, &) = Datadog.trace(1, type: "web", resource:, &)
        ok = [200, {}, []]
        ours("/inside") { theirs("GET 200") { ok } }
        theirs("GET 200") { ours("/outside") { ok } }
        ours("/api") { theirs("Grape GET /a") { ok } }
        theirs("Grape GET /b") { ours("/api") { ok } }
      RUBY

      expect(request_counts(run)).to eq("GET /inside" => 1, "GET /outside" => 1, "Grape GET /a" => 1,
                                        "Grape GET /b" => 1)
    end

    {
      "after this gem" => 'require "datadog-profiling"; require "fake_datadog"',
      "before this gem" => 'require "fake_datadog"; require "datadog-profiling"',
      "and started before this gem" => 'require "fake_datadog"; Datadog.configure; require "datadog-profiling"'
    }.each do |order, requires|
      it "has its profiler switched off, and shares its runtime ID, when loaded #{order}" do
        run = run_ruby(<<~RUBY, flags: fixture_flags, env: { "DD_PROFILING_ENABLED" => "true" })
          #{requires}
          first = Datadog.state
          Datadog.configure { |settings| settings.profiling.enabled = true }
          Process.wait(fork { Datadog.trace(5) { Burn.in_span } })
          require "json"
          puts JSON.generate([first, Datadog.state])
        RUBY

        expect(run.json).to eq [{ own_profiler: false, marks_traces: true }] * 2
        expect(run.warnings).to match [/the datadog gem's is switched off.*require: false/]
        expect(spans_at(run, "in_span")).to eq [5, 5]
        processes = run.profiles.map { |profile| profile.metadata.fetch(:process) }
        expect(processes.map { _1[:runtime_id][-12..].to_i }).to eq(processes.map { _1[:pid] })
        expect(processes.size).to eq 2
      end
    end

    it "keeps its profiler when this one only profiles a block" do
      run = run_ruby(<<~RUBY, flags: fixture_flags)
        require "datadog-profiling"
        require "fake_datadog"
        Datadog.configure { |settings| settings.profiling.enabled = true }
        DatadogProfiling.profile { Burn.briefly }
        print Datadog.state[:own_profiler]
      RUBY

      expect([run.stdout, run.stderr]).to eq ["true", ""]
    end

    it "still traces, with one warning, if its insides have changed" do
      run = run_burning(<<~RUBY)
        require "fake_datadog"
        Datadog::Tracing::TraceOperation.remove_method(:active_span)
        3.times { print Datadog.trace(1) { "traced " } }
      RUBY

      expect(run.stdout).to eq "traced traced traced "
      expect(run.warnings.grep(/following the datadog gem's spans failed/).size).to eq 1
    end
  end

  describe "OpenTelemetry" do
    it "gives samples their span and its root in this process, and a server span's last name" do
      run = run_burning(<<~RUBY)
        require "fake_opentelemetry"
        trace = OpenTelemetry::Trace
        trace.in_span(1, remote: true) do
          Burn.in_remote_parent
          trace.in_span(2, kind: :server, name: "HTTP GET") do |root|
            trace.in_span(3) { Burn.in_child }
            trace.in_span(4, trace: 2) { Burn.in_other_trace }
            Thread.new { trace.with_span(root) { Burn.in_thread } }.join
            Burn.in_root
            root.name = "GET /users/:id"
          end
        end
        Burn.afterwards
      RUBY

      expect(%w[in_remote_parent in_child in_other_trace in_thread in_root afterwards].map { spans_at(run, _1) })
        .to eq [[nil, nil], [3, 2], [4, 4], [2, 2], [2, 2], [nil, nil]]
      expect(labels_at(run, "in_other_trace", "trace id")).to eq ["#{"0" * 31}2"]
      expect(labels_at(run, "in_child")).to eq ["GET /users/:id"]
      expect(request_counts(run)).to eq("GET /users/:id" => 1)
    end
  end
end
