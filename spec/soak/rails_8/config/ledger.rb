# frozen_string_literal: true

require "json"
require "sidekiq/job_logger"

# What the application measures of itself: a line in the file LEDGER for each request and job.
module Ledger
  Entry = Struct.new(:name, :pid, :queries, :cpu_ns)

  def self.measure
    entry = Thread.current[:ledger] = Entry.new(nil, Process.pid, 0, -cpu_ns)
    yield entry
  ensure
    entry.cpu_ns += cpu_ns
    Thread.current[:ledger] = nil
    File.write(ENV.fetch("LEDGER"), "#{JSON.generate(entry.to_h)}\n", mode: "a")
  end

  def self.cpu_ns = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID, :nanosecond)

  ActiveSupport::Notifications.subscribe("sql.active_record") do |*, payload|
    Thread.current[:ledger]&.queries += 1 unless payload[:cached] || payload[:name] == "SCHEMA"
  end

  Requests = Struct.new(:app) do
    def call(env)
      Ledger.measure do |entry|
        app.call(env)
      ensure
        controller = env.fetch("action_controller.instance")
        entry.name = "#{controller.class}##{controller.action_name}"
      end
    end
  end

  # Sidekiq's logger is around all that it does for a job, the handling of a failure too.
  class Jobs < Sidekiq::JobLogger
    def prepare(job)
      Ledger.measure do |entry|
        entry.name = job["wrapped"] || job["class"]
        super
      end
    end
  end
end
