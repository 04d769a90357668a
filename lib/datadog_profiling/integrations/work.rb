# frozen_string_literal: true

require_relative "../context"

module DatadogProfiling
  module Integrations
    # One request or job, which several layers may see: a middleware, a tracer, Sidekiq, Active Job. The outermost
    # starts and finishes it, so it is counted once. Any may offer a name, and the first of the best rank is kept.
    class Work
      KEY = :datadog_profiling_work

      # Ranks of names, worst first.
      PLACEHOLDER = 0
      PATH = 1
      TRACER = 2
      FRAMEWORK = 3
      OPERATION = 4
      EXPLICIT = 5

      class << self
        def current
          work = Thread.current[KEY]
          work unless work&.finished?
        end

        # Returns nil if this fiber is already at work, or the profiler is off.
        def start(name, rank, job: false)
          previous = current
          return if previous && !previous.responded?

          # Its response body was never closed.
          previous&.finish
          request = Context.begin_request(name)
          Thread.current[KEY] = request && new(request, rank, job)
        end

        def job(name, id, rank = FRAMEWORK)
          work = Integrations.guard("labelling a job") do
            # A tracer may have seen this job first.
            current.offer(name, rank) if current&.job?
            start(name, rank, job: true).tap { current.identify(id) if current&.job? }
          end
          yield
        ensure
          work&.finish
        end

        # Work that is neither a request nor a job, unless it is part of one.
        def named(name, rank = FRAMEWORK)
          work = Integrations.guard("labelling work") { start(name, rank) }
          yield
        ensure
          work&.finish
        end
      end

      # The path of its request, if it has one.
      attr_accessor :path

      def initialize(request, rank, job)
        @request = request
        @rank = rank
        @job = job
        @fiber = Fiber.current.object_id
        @state = :running
      end

      def job? = @job

      def name = @request.name

      def wants?(rank) = rank > @rank

      def offer(name, rank)
        return unless name && wants?(rank)

        @rank = rank
        @request.name = name
      end

      # The application's own ID for it, as its log has it. The first one stays.
      def identify(id) = @request.identify(id)

      # Another fiber takes part, until it leaves.
      def join = (@request.join unless own_fiber?)

      def leave = (@request.leave unless own_fiber?)

      # Only the response body is left to send.
      def responded! = @state = :responded

      def responded? = @state == :responded && own_fiber?

      def finish
        @state = :finished
        @request.finish
      end

      def finished? = @state == :finished

      private

      def own_fiber? = @fiber == Fiber.current.object_id
    end
  end
end
