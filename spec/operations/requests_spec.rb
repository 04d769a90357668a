# frozen_string_literal: true

RSpec.describe "Requests in `summary` and `top`", :once do
  include CommandLine

  # Two workers serve 30 requests each over several periods. One request is slow, and spans a period's end. They
  # mostly sleep, so each worker computes afterwards: `diff` refuses a run without a CPU sample.
  let(:run) do
    run_profiled(<<~'RUBY')
      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)
      def find(id) = DatadogProfiling.operation(:query, "SELECT * FROM users WHERE id = #{id}") { sleep 0.002 }
      def stall = sleep(0.3)
      def compute = (100_000.times {} while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < 0.2)
      app = DatadogProfiling::Middleware.new(lambda do |env|
        started = now
        env["count"].times { |id| find(id) && id == 20 && DatadogProfiling::Collector.flush }
        stall if env["count"] > 20
        env["inner"] = now - started
        [200, env["count"] > 20 ? { "x-request-id" => "slow\e[2J" } : {}, []]
      end)
      2.times.map do |worker|
        fork do
          [*1..5].cycle.first(30).push(*(50 if worker == 1)).each_with_index do |count, at|
            env = { "REQUEST_METHOD" => "GET", "PATH_INFO" => "/users", "count" => count }
            env["HTTP_X_REQUEST_ID"] = "#{worker}-#{at}" if count < 20
            started = now
            app.call(env)
            $stdout.syswrite("#{env["inner"]} #{now - started}\n")
            DatadogProfiling::Collector.flush if at % 10 == 9
          end
          find(0)
          compute
        end
      end.each { Process.wait(_1) }
    RUBY
  end

  def top(*options) = cli_json("top", run.output_dir, *options)[:rows]

  it "have percentiles over periods and workers, their IDs, their operations and their own samples" do
    summary = cli_json("summary", run.output_dir)
    inner, outer = run.stdout.lines.map { |line| line.split.map(&:to_i) }.transpose.map(&:sort)
    bounds = { p50_ns: 30, p95_ns: 57, p99_ns: 60 }.transform_values { (0.995 * inner[_1])..(1.005 * outer[_1]) }
    slow, *others = summary[:slowest_requests]

    expect(summary[:endpoints]).to include(include(name: "GET /users", requests: 61, **bounds))
    expect(others.map { _1[:request_id] }).to all match(/\A[01]-\d+\z/)
    expect(slow).to include(request_id: "slow\e[2J", operations: include(include(kind: "query", count: 50)),
                            difference: /more sleeping at script\.rb:3.*50 times against the usual 3\b/)
    expect(cli("summary", run.output_dir).stdout).to include("slow\\u001b[2J")
    expect(top("--by", "query", "--request", "slow\e[2J")).to match([include(count: 50)])
    expect(top("--type", "wall", "--app", "--request", "slow\e[2J").first).to include(name: "Object#stall")
    expect(outcome("top", run.output_dir, "--request", "none")).to match([1, /no request has the ID "none"/])
  end

  it "have one CPU time each, and what is outside them can be chosen" do
    endpoint = cli_json("summary", run.output_dir)[:endpoints].find { _1[:name] == "GET /users" }
    each = endpoint[:cpu_ns].fdiv(61)

    expect(top("--by", "endpoint").find { _1[:name] == "GET /users" }[:each]).to be_within(1).of(each)
    expect(cli_json("diff", run.output_dir, run.output_dir, "--type", "cpu")[:endpoints].first[:after])
      .to be_within(1).of(each)
    expect(top("--by", "query", "--endpoint", "(no endpoint)")).to match([include(count: 2)])
    expect(top("--by", "endpoint", "-t", "wall", "-e", "(no endpoint)").map { _1[:name] }).to eq(["(no endpoint)"])
  end
end
