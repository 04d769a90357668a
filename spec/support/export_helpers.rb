# frozen_string_literal: true

# Runs small profiled programs for the specs of destinations.
module ExportHelpers
  PRELUDE = <<~RUBY
    require "json"
    Collector = DatadogProfiling::Collector

    def burn(seconds = 0.15)
      finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
      rounds = 1..(seconds * 1e6).ceil
      rounds.each { |number| number * 2 } while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
    end

    def stats(name) = Collector.stats.fetch(:destinations).fetch(name)

    def wait_until = (sleep 0.02 until yield)

    # Ends without a last profile, so that a spec can count on the ones that it flushed. That takes Ruby's own `exit!`.
    def done(result = nil)
      puts JSON.generate([result])
      $stdout.flush
      datadog_profiling_exit!(0)
    end
  RUBY

  # One flushed profile with CPU time, a request in a span, allocations, live objects and a collection.
  EVERYTHING = <<~RUBY
    request = DatadogProfiling.const_get(:Context).begin_request("Cart#show")
    DatadogProfiling.const_get(:Context).span(2**64 - 2, 5, 0x0af7651916cd43dd8448eb211c80319c)
    DatadogProfiling.with_labels("tenant.id": "acme") do
      burn
      $kept = Array.new(20_000) { Object.new }
      3.times { GC.start }
    end
    request.finish
    done Collector.flush
  RUBY
  ALL_TYPES = { "DD_PROFILING_ALLOCATION_EXACT_ENABLED" => "true",
                "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true" }.freeze

  # The child always has an output folder, so it never falls back on the default agent.
  def exporting(source, env, **options) = run_profiled(PRELUDE + source, env:, **options)

  def start_exporting(source, env)
    start_ruby(PRELUDE + source, env: { "DD_PROFILING_ENABLED" => "true", **env }, flags: ["-rdatadog-profiling"])
  end

  # What the child gave to `done`.
  def result(child) = child.json.first

  # The total of one sample type, by `go tool pprof`.
  def go_total(bytes, type)
    listing = run_command(*Tools.pprof, "-raw", scratch_file("profile", bytes), timeout: 300).stdout
    column = listing[/^Samples:\n(.*)/, 1].split.index { |name| name.start_with?("#{type}/") }
    listing[/^Samples:.*^Locations/m].scan(/^([ \d]+):/).sum { |(values)| Integer(values.split.fetch(column)) }
  end
end
