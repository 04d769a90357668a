# frozen_string_literal: true

module DatadogProfiling
  module Web
    # The profile of one request. Unless the Collector is on, the profiler runs only while there is one of these.
    class Recording
      # Most requests are short. What is alive at the end of one could be told only by a full collection.
      OVERRIDES = { interval_ms: 1, heap_enabled: false, retainers: false, native_memory_enabled: false }.freeze

      # Why it has no profile, or nil.
      attr_reader :failure

      def initialize(settings)
        @settings = settings
        @user = @process = @failure = nil
        @open = false
      end

      # It comes before the request begins, as the profiler follows none while it is off.
      def start
        attempt do
          Lifecycle.prepare_process
          @user = Native.join(sampling)
          Lifecycle.prepare_threads(@settings)
          @process = ProcessInfo.for_native(@settings)
        end
      end

      def forgo(reason) = @failure = reason

      # In the request's fiber, once it has begun.
      def open
        attempt do
          Native.record_request(@user, @process)
          @open = true
        end
      end

      # The number of its queries so far and their nanoseconds, or nil if they are not counted.
      def queries = attempt { Native.captured_queries(@user) if @open }

      def app_root = @process&.fetch(:app_root)

      # Returns the profile as pprof, or nil.
      def finish
        attempt { Native.captured_request(@user) if @open }
      ensure
        Native.leave(@user) if @user
        @user = nil
        @open = false
      end

      private

      # A change of the interval starts the timers afresh, and they forget how far their ticks had strayed from the
      # clock. Twice a request, that would skew the Collector's CPU time.
      def sampling
        Lifecycle.running? ? @settings.sampling.merge(Native.stats.slice(:interval_ms)) : @settings.sampling
      end

      def attempt
        return if @failure

        Web.contain("record a request") do
          @failure = "the profiler failed, and standard error says how"
          yield.tap { @failure = nil }
        rescue RuntimeError => e
          raise Error, @failure = e.message
        end
      end
    end
  end
end
