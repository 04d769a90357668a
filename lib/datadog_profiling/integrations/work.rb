# frozen_string_literal: true

require_relative "../context"

module DatadogProfiling
  module Integrations
    # One request or job, which several layers may see: a middleware, a tracer, Sidekiq, Active Job. The outermost
    # starts and finishes it, so it is counted once. Any may offer a name, and the first of the best rank is kept.
    #
    # The extension keeps it, as a Native::Request.
    module Work
      # Ranks of names, worst first.
      PLACEHOLDER = 0
      PATH = 1
      TRACER = 2
      FRAMEWORK = 3
      OPERATION = 4
      EXPLICIT = 5

      def self.current = Context.work

      # Returns nil if this fiber is already at work, or the profiler is off.
      def self.start(name, rank, job: false) = Context.start_work(name, rank, job, nil)

      def self.job(name, id, rank = FRAMEWORK)
        work = start(name, rank, job: true)
        # A tracer may have seen this job first.
        if (job = work || current)&.job?
          job.offer(name, rank)
          job.identify(id)
        end
        yield
      ensure
        work&.finish
      end

      # Work that is neither a request nor a job, unless it is part of one.
      def self.named(name, rank = FRAMEWORK)
        work = start(name, rank)
        yield
      ensure
        work&.finish
      end
    end
  end
end
