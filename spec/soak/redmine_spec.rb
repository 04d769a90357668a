# frozen_string_literal: true

require "net/http"
require_relative "fickle_backend"

RSpec.describe "Redmine under load" do
  include Soak

  folder = File.join(__dir__, "redmine")
  paths = File.read("#{folder}/mix.lua").scan(%r{"(/[^"]*)"}).flatten
  seconds = 1200 * Soak::SCALE

  let(:backend) { FickleBackend.new }

  after { backend.close }

  # Two Puma workers each. The unprofiled twin gets the same requests and the same kills.
  define_method(:serve) do |env|
    port = Tools.free_port
    command = ["#{folder}/serve", Scratch.directory, "gem 'datadog-profiling', path: #{RubyProcess::ROOT.dump}"]
    server = RubyProcess.new(command, env: { "PORT" => port, "WORKERS" => 2, "RUBYLIB" => nil, **env })
    eventually("Redmine", timeout: 900) { server.alive? ? get(port, "/login") == "200" : raise(server.inspect) }
    [server, port]
  end

  def get(port, path)
    Net::HTTP.start("127.0.0.1", port, nil, read_timeout: 120, max_retries: 0) { |http| http.get(path).code }
  rescue SystemCallError, IOError, Timeout::Error => e
    e.class.name
  end

  def workers(server) = File.read("/proc/#{server.pid}/task/#{server.pid}/children").split.map(&:to_i).sort

  def megabytes(pid) = File.read("/proc/#{pid}/status")[/VmRSS:\s*(\d+)/, 1].to_i / 1024.0

  # One worker lives throughout, to show its memory. No request is in flight, so none may be lost.
  def replace_worker(server, survivor, signal)
    victim = (workers(server) - [survivor]).first
    Process.kill(signal, victim)
    eventually("a new worker", timeout: 120) { (workers(server) - [victim]).size == 2 }
  end

  # Three requests at a time to each server.
  define_method(:round) do |ports|
    ports.map { |port| paths.each_slice(4).map { |some| Thread.new { some.map { |path| get(port, path) } } } }
         .map { |threads| threads.flat_map(&:value) }
  end

  # How far the median of the last quarter is above that of the second. The first is warm-up.
  def rise(readings) = readings.each_slice((readings.size / 4.0).ceil).map { median(_1) }.then { _1.last - _1[1] }

  it "serves every request through killed workers and a backend that comes and goes, in flat memory" do
    (plain, plain_port), (profiled, port) =
      [{}, { "DD_PROFILING_ENABLED" => true, "DD_TRACE_AGENT_URL" => backend.url, **Stress::EVERYTHING }]
      .map { |env| serve(env.merge("DD_PROFILING_OUTPUT_MAX_SIZE" => "20MB")) }
    survivors = [plain, profiled].map { |server| eventually { workers(server).then { _1.first if _1.size == 2 } } }
    answers, memory = Array.new(2) { [] }

    began = now
    40.times do |step|
      backend.behave(%i[accept refuse accept hang][step % 4])
      while now < began + (seconds * (step + 1) / 40)
        answers << round([plain_port, port])
        memory << survivors.map { |pid| megabytes(pid) }
      end
      [plain, profiled].zip(survivors) { |server, pid| replace_worker(server, pid, step.even? ? :KILL : :TERM) }
    end

    without, with = answers.transpose.map { |codes| codes.flatten.tally }
    extra = memory.map { |unprofiled, worker| worker - unprofiled }
    figure "answers: #{with} profiled, #{without} unprofiled; #{backend.accepted} uploads accepted"
    memory.each_slice((memory.size / 8.0).ceil) do |part|
      figure "MB unprofiled, profiled: #{part.transpose.map { |mb| median(mb).round(1) }}"
    end
    expect(with).to eq("200" => without.values.sum)
    expect(backend.accepted).to be > seconds / 2
    expect(profiled.warnings).not_to include(/internal error|fallback/)
    expect(profiled.profile_paths.max(10).map { |path| Pprof.read(path).metadata[:endpoints] }).to include(be_any)
    expect(rise(extra)).to be < 10
  end
end
