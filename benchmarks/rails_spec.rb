# frozen_string_literal: true

require_relative "support/bench"

RSpec.describe "Rails 7.2 with YJIT", :once, if: File.exist?("/proc/self/status") do
  # In percent of the CPU time, and as a share of Datadog's cost.
  targets = { defaults: [1, 0.2], memory: [2.5, 0.1] }

  # Peers join in from the caller's RUBYLIB and GEM_PATH.
  def run_app(app, server, settings)
    stack = app == :redmine ? RailsStacks.redmine : RailsStacks.find("7.2")
    skip "needs what bin/test --soak --setup-only unpacks" unless stack
    env = stack.env.merge(ENV.slice("RUBYLIB", "GEM_PATH")) { |_, own, more| "#{own}:#{more}" }
    measure("rails", app, server, settings, rounds: 40, ruby: [stack.ruby, "--yjit"], env:)
  end

  def percent(results, name, &) = Figure.percent(*results.values_at(name, :none).map { |rounds| rounds.map(&) })

  def record_times(results, target)
    results.except(:none).each do |name, rounds|
      record(name.to_s, percent(results, name) { _1[:cpu] }, "%+.2f%%", at_most: (target if name == :ours))
      record("#{name}: outside collections", percent(results, name) { _1[:cpu] - _1[:gc] }, "%+.2f%%")
      next unless rounds.first[:instructions]

      record("#{name}: instructions", percent(results, name) { _1[:instructions] }, "%+.2f%%")
    end
  end

  def record_latencies(results)
    results.slice(:control, :ours, :datadog).each_key do |name|
      added = percent(results, name) { |round| round[:latencies].sort[round[:latencies].size * 99 / 100] }
      record("#{name}: p99", added, "%+.1f%%", at_most: (1 if name == :ours))
    end
  end

  def record_audit(results)
    own = Figure.new(results[:ours].map { |round| round[:overhead_ms] * 1e8 / round[:cpu] })
    ratio = own.median / percent(results, :ours) { _1[:cpu] }.median
    record("ours, by its own count", own, "%+.2f%%")
    record("that, or the measured cost, over the other", Figure.new([[ratio, 1 / ratio].max]), "%.2fx", at_most: 1.5)
  end

  def record_work(results)
    record("CPU time of a request", Figure.new(results[:none].map { _1[:cpu] / 1e6 / _1[:latencies].size }), "%.2f ms")
    reuse = results[:ours].map { |round| 100.0 * round[:frames_reused] / [round[:frames_walked], 1].max }
    record("frames reused", Figure.new(reuse), "%.0f%%")
  end

  def record_share_of_datadog(results, target)
    ours, datadog = %i[ours datadog].map { |name| percent(results, name) { _1[:cpu] }.median }
    record("ours, as a share of Datadog's", Figure.new([ours / datadog]), "%.2f", at_most: target)
  end

  apps = { demo: "The demo", short: "Short requests", redmine: "Redmine" }
  apps.to_a.product(%i[direct puma], targets.to_a).each do |(app, title), server, (settings, (most, share))|
    # A moment of each application and of each server shows that they work.
    next if Bench::QUICK && ![%i[demo puma memory], %i[short direct defaults]].include?([app, server, settings])

    it "#{title}, #{server == :puma ? "on Puma" : "called directly"}, #{settings}" do
      results = run_app(app, server, settings)

      record_work(results)
      record_times(results, most)
      record_share_of_datadog(results, share) if results[:datadog]
      record_latencies(results) if server == :puma && settings == :defaults
      record_audit(results)
    end
  end
end
