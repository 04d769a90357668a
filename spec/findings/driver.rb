# frozen_string_literal: true

# Boots the application in app/ and plays one scenario through Rack. The last line of its output is JSON, with what it
# measured of each request. PlantedFaults::Trial starts it.

require "json"
require "securerandom"
require_relative "app/config/environment"
require "rack/mock"

# Sends requests and runs jobs, and keeps the ID and the time of each.
class Client
  def initialize
    @log = Queue.new
    @numbers = Hash.new(-1)
  end

  def log = Array.new(@log.size) { @log.pop }

  # Each request to a path has the next number as its parameter `n`.
  def get(path, times: 1, **params)
    controller, action = path.split("/")
    times.times do
      id = SecureRandom.uuid
      query = { n: @numbers[path] += 1, **params }.to_query
      env = Rack::MockRequest.env_for("/#{path}?#{query}", "HTTP_X_REQUEST_ID" => id)
      record("#{controller.camelize}Controller##{action}", id) { call(env) }
    end
  end

  def perform(job_class, times: 1)
    times.times do
      data = job_class.new.serialize
      record(job_class.name, data["job_id"]) { ActiveJob::Base.execute(data).then { 0 } }
    end
  end

  private

  def now = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

  # The profiler's clock runs for no longer than `wall_ns`, and for no less than `inner_ns`, which the block returns.
  def record(endpoint, request_id)
    start = now
    inner_ns = yield
    @log << { endpoint:, request_id:, wall_ns: now - start, inner_ns: }
  end

  # Returns the time that Rack::Runtime measured, inside the middleware stack.
  def call(env)
    status, headers, body = Rails.application.call(env)
    body.each(&:itself)
    body.close if body.respond_to?(:close)
    raise "#{env["PATH_INFO"]} answered #{status}" unless status == 200

    (Float(headers["x-runtime"] || headers["X-Runtime"]) * 1e9).round
  end
end

# The traffic of each run. An innocent goes before its fault where the fault would leave room in memory for it.
class Scenarios < Client
  RIVALS = 3
  # In seconds. Each rival takes as much, so the wait is the same however fast the machine is. A crowded thread can run
  # between the kernel's ticks for over 0.1 s of this, and what it does after its last tick has no sample.
  CROWDED_CPU = 0.6
  RECOVERY_NS = 1_000_000_000

  def time
    one_at_a_time
    %w[invoices/number invoices/tally archives/show archives/current].each do |path|
      Array.new(4) { Thread.new { get(path, times: 4) } }.each(&:join)
    end
    behind_a_hog
    Thread.new { among_rivals { get("checksums/crowded") until thread_cpu > CROWDED_CPU } }.join
  end

  # A leak is judged against CPU time, so the two costly requests go before the even rounds.
  # They also thin out the sampling of bytes, which recovers by the clock, in the rest of the first period.
  def memory
    # This opens the connection, so that no single request pays for it.
    Document.first
    get("documents/batched")
    get("documents/size")
    recovered_at = now + RECOVERY_NS
    get("suggestions/bounded", times: 5).then { GC.start } until now > recovered_at
    12.times do
      get("suggestions/bounded", times: 5)
      get("suggestions/show", times: 18)
      end_period
    end
  end

  def fragmentation
    perform(FeaturePagesJob)
    end_period
    perform(RebuildCatalogJob)
    end_period
  end

  private

  def thread_cpu = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)

  def one_at_a_time
    %w[posts/index posts/feed posts/preloaded posts/batched posts/totals events/show shipping/uptime statements/recent
       imports/checked imports/quantity duplicates/tallied labels/preview stops/sorted]
      .each { |path| get(path, times: 10) }
    [DigestJob, GroupedDigestJob].each { |job_class| perform(job_class, times: 10) }
    %w[statements/show labels/sheet].each { |path| get(path, times: 12) }
    # Uncollected, the garbage of these leaves over 30 MB free in malloc, which is too near to fragmentation.
    %w[imports/prices stops/closest].each { |path| 20.times { get(path).then { GC.start(full_mark: false) } } }
    %w[events/search events/audit shipping/quote invoices/reprint health/pause checksums/alone]
      .each { |path| get(path, times: 4) }
    get("shipping/quote", zone: "overseas")
  end

  def behind_a_hog
    get("health/show", times: 10)
    hog = Thread.new { get("duplicates/index", times: 4) }
    Array.new(3) { Thread.new { get("health/show") while hog.alive? } }.each(&:join)
    hog.join
  end

  # Ties the calling thread to one core, which busy processes share until the block ends. They also end with this one.
  def among_rivals
    core = File.read("/proc/self/status")[/Cpus_allowed_list:\s*(\d+)/, 1]
    system("taskset", "-pc", core, Thread.current.native_thread_id.to_s, out: File::NULL, exception: true)
    rivals = Array.new(RIVALS) { spawn("taskset", "-c", core, "sh", "-c", "while kill -0 $PPID; do :; done") }
    yield
  ensure
    rivals&.each { |pid| Process.kill(:KILL, pid) }&.each { |pid| Process.wait(pid) }
  end

  # These periods are too short to have collections of their own, as a server's do.
  def end_period
    GC.start
    DatadogProfiling::Collector.flush
  end
end

scenarios = Scenarios.new
scenarios.public_send(ARGV.fetch(0))
puts JSON.generate(rails: Rails.version, adapter: Post.connection_db_config.adapter, requests: scenarios.log)
