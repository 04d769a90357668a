# frozen_string_literal: true

require "net/http"

RSpec.describe "Rails 8 under Puma 8 and Sidekiq 8" do
  include Soak

  let(:root) { File.join(__dir__, "rails_8") }
  let(:rounds) { [300 * Soak::SCALE, 60].max.to_i }
  let(:port) { Tools.free_port }
  let(:stack) { RailsStacks.with_latest_servers(RailsStacks.find("8") || skip(RailsStacks.missing("8"))) }
  let(:env) do
    { **stack.env, "RAILS_ENV" => "production", "DATABASE" => "#{scratch}/shop.sqlite3", "PORT" => port,
                   "LEDGER" => "#{scratch}/ledger", "REDIS_URL" => "unix://#{scratch}/redis.socket" }
  end

  before do
    versions = run_command(stack.ruby, "-e", <<~RUBY, env:).stdout.split
      puts(%w[puma sidekiq rack].map { |name| Gem::Specification.find_all_by_name(name).map(&:version).max || "none" })
    RUBY
    unless versions.first(2).all? { |version| version.to_i >= 8 }
      skip "Puma 8 and Sidekiq 8 are not here, but #{versions.first(2).join(" and ")}: run bin/test --soak"
    end
    figure format("Rails %s, Puma %s, Sidekiq %s, Rack %s", stack.version, *versions)

    RubyProcess.new([Tools.redis_server, "--port", "0", "--unixsocket", "#{scratch}/redis.socket", "--save", ""])
    run_command(stack.ruby, "#{root}/seed.rb", env:, timeout: 300)
    eventually("Redis") { File.socket?("#{scratch}/redis.socket") }
  end

  def start(name, *arguments, **more)
    command = [stack.ruby, "-e", "load Gem.activate_bin_path(#{name.dump}, #{name.dump})", "--", *arguments]
    profiled = { "DD_PROFILING_ENABLED" => true, "DD_PROFILING_UPLOAD_PERIOD" => 5 }
    RubyProcess.new(command, env: { **env, **profiled, **more }, chdir: root)
  end

  def start_puma(preload:)
    start("puma", "PRELOAD" => preload).tap do |puma|
      eventually("two workers", timeout: 300) do
        puma.alive? ? puma.stdout.scan(/Worker \d .* booted/).size == 2 : raise(puma.inspect)
      end
    end
  end

  # The statuses of that many rounds of these requests, three at a time.
  def load_with(requests)
    clients = Array.new(3) do
      Thread.new do
        (requests * (rounds / 3)).shuffle.map do |verb, path|
          Net::HTTP.start("127.0.0.1", port, nil, max_retries: 0) { |http| http.send_request(verb, path).code }
        end
      end
    end
    clients.flat_map(&:value).tally
  end

  def ledger = File.readlines("#{scratch}/ledger").map { |line| JSON.parse(line, symbolize_names: true) }

  def stop(process) = process.signal(:TERM).wait(check: false, timeout: 120)

  def sums(entries, key) = entries.group_by { _1[:name] }.transform_values { |some| some.sum { _1.fetch(key) } }

  def shares(totals) = totals.transform_values { |total| total.fdiv(totals.values.sum) }

  def expect_counts(profiles, entries)
    counted = profiles.flat_map do |profile|
      profile.metadata[:endpoints].flat_map { [[profile.metadata[:process][:pid], _1[:name]]] * _1[:count] }
    end
    expect(counted.tally).to eq(entries.map { |entry| entry.values_at(:pid, :name) }.tally)
  end

  # By the profiler's own clocks, which start and stop a little inside or outside the application's.
  def expect_measured_cpu(profiles, entries)
    endpoints = profiles.flat_map { |profile| profile.metadata[:endpoints] }
    measured = sums(endpoints.map { { name: _1[:name], cpu_ns: _1[:time].values_at(:cpu_ns, :gc_ns).sum } }, :cpu_ns)
    expect_shares("measured", shares(sums(entries, :cpu_ns)), shares(measured), 0.03)
  end

  def expect_queries(samples, entries)
    queries = samples.select { |sample| sample.labels["operation query"] && sample.values["operation-count"] }
    expect(queries.by_label("trace endpoint", "operation-count").except(nil))
      .to eq(sums(entries, :queries).select { |_, count| count.positive? })
  end

  def expect_shares(how, truth, found, slack)
    found = truth.transform_values { 0 }.merge(found)
    truth.each do |name, share|
      figure format("%-32s %5.1f%% of the CPU, %s as %5.1f%%", name, share * 100, how, found[name] * 100)
    end
    expect(found).to match(truth.transform_values { |share| be_within(slack).of(share) })
  end

  # A share of n samples has a standard deviation of at most 0.5 / √n. This allows four.
  def expect_sampled_cpu(samples, entries)
    truth = sums(entries, :cpu_ns)
    # A period can end before a request has reached its controller.
    sampled = samples.by_label("trace endpoint").except(nil, "(not yet routed)")
    total = truth.values.sum
    slack = 2 / Math.sqrt(total / 1e7)
    expect_shares("sampled", shares(truth), shares(sampled), slack)
    expect(sampled.values.sum).to be_within(10).percent_of(total)
  end

  def expect_the_truth(process, entries)
    profiles = process.profiles
    samples = Pprof::Samples.new(profiles.flat_map { |profile| profile.samples.to_a })
    aggregate_failures do
      expect(process.warnings).to be_empty
      expect_counts(profiles, entries)
      expect_queries(samples, entries)
      expect_measured_cpu(profiles, entries)
      expect_sampled_cpu(samples, entries)
    end
  end

  [true, false].each do |preload|
    it "has each worker's requests, their queries and their CPU time, #{preload ? "with" : "without"} preloading" do
      puma = start_puma(preload:)
      paths = %w[/orders /orders/1 /orders/2 /reports/totals /reports/broken /up]
      statuses = load_with(paths.map { |path| ["GET", path] })
      stop(puma)

      expect(puma.stdout.include?("Preloading application")).to eq(preload)
      expect(statuses).to eq("200" => rounds / 3 * 15, "500" => rounds / 3 * 3)
      expect([ledger.size, ledger.map { _1[:pid] }.uniq.size]).to eq([statuses.values.sum, 2])
      expect_the_truth(puma, ledger)
    end
  end

  it "has the jobs of Sidekiq and of Active Job, their queries and their CPU time" do
    sidekiq = start("sidekiq", "--require", root, "--concurrency", "3")
    puma = start_puma(preload: true)
    orders = load_with([%w[POST /orders]]).fetch("201")
    eventually("the jobs", timeout: 600) { sidekiq.alive? ? ledger.size == orders * 5 : raise(sidekiq.inspect) }
    [sidekiq, puma].each { |process| stop(process) }

    jobs, requests = ledger.partition { |entry| entry[:pid] == sidekiq.pid }
    expect(jobs.map { _1[:name] }.tally).to eq(%w[ReceiptJob RestockJob AuditJob FailingJob].to_h { [_1, orders] })
    expect_the_truth(sidekiq, jobs)
    expect_counts(puma.profiles, requests)
  end
end
