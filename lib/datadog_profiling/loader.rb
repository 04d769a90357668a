# frozen_string_literal: true

require_relative "log"

module DatadogProfiling
  # Loads the profiler when it is first used, which may be in a trap handler. A load that fails is tried again.
  module Loader
    BUSY = :datadog_profiling_loading
    # In seconds. The code that a trap handler interrupted may hold a lock that loading needs.
    PATIENCE = 30

    @loaded = @has_capture = false

    class << self
      # Why the last load failed.
      attr_reader :failure

      def loaded? = @loaded

      # True if Lifecycle can be used.
      def load = @loaded || (@loaded = attempt { require_relative "departure" })

      # True if Capture can be used too. The Collector does without it.
      def load_capture = @has_capture || (@has_capture = load && attempt { require_relative "capture" })

      # Whether the application has the datadog gem, loaded or not.
      def datadog_gem? = defined?(::Datadog::Core) || $LOAD_PATH.resolve_feature_path("datadog.rb")

      # Runs a block that takes locks, as `require` does. A trap handler may not, so there another thread runs it.
      def with_locks(&block)
        Thread.handle_interrupt(Object => :never) { locks_allowed? ? run(block) : run_elsewhere(block) }
      end

      private

      def attempt(&)
        with_locks(&)
        true
      rescue StandardError, ScriptError, NoMemoryError => e
        @failure = "the profiler did not load: #{e.message.lines.first&.chomp}"
        false
      end

      def locks_allowed?
        Mutex.new.synchronize { true }
      rescue ThreadError
        false
      end

      def run(block)
        Thread.current[BUSY] = true
        block.call
      ensure
        Thread.current[BUSY] = nil
      end

      # An error that ended the thread would be reported twice, and could abort the process.
      def run_elsewhere(block)
        raise ThreadError, "a trap handler has interrupted its loading" if Thread.current[BUSY]

        thread = Thread.new do
          [block.call]
        rescue StandardError, ScriptError, NoMemoryError => e
          e
        end
        outcome = thread.join(PATIENCE)&.value || ThreadError.new("a trap handler has interrupted another load")
        outcome.is_a?(Array) ? outcome.first : raise(outcome)
      end
    end
  end
  private_constant :Loader
end
