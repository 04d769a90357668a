# frozen_string_literal: true

require_relative "loader"
require_relative "settings/enabled"

module DatadogProfiling
  # The page in development: records each request, and serves the latest at /_profiling.
  module Web
    ROOT = "/_profiling"
    LOADING = Mutex.new

    # Goes around Integrations::Rack.trace, which every request passes. So with the page off they pay nothing for it.
    module Hook
      def trace(env)
        front = Web.front or return super

        front.call(env) do |recording|
          super(env) do
            recording&.open
            yield
          end
        end
      end
    end

    @front = nil

    class << self
      def install
        return Log.warn("#{ROOT} is off, because #{Loader.failure}") unless Loader.load
        return Log.warn("#{ROOT} is off, because #{Extension.failure}") unless Extension.load

        # Operations are hooked by the first recording, as that needs a running profiler.
        Integrations.install({ operations_enabled: false })
        Loader.with_locks { Integrations::Rack.singleton_class.prepend(Hook) }
      end

      # It is made at the first request. By then the environment is known, and Bundler has chosen the libraries.
      def front
        return unless Ractor.current.equal?(Ractor.main)

        LOADING.synchronize { @front = load_front || false if @front.nil? } if @front.nil?
        @front
      end

      # Runs code of ours in a request. With the application's interrupts held back, any error in it is ours.
      def contain(action)
        Thread.handle_interrupt(Lifecycle::LATER) do
          yield
        rescue StandardError, ScriptError, NoMemoryError => e
          # Other messages may quote the request, and the log keeps each that it has said.
          cause = e.is_a?(Error) ? e.message : "#{e.class} at #{e.backtrace&.first}"
          Log.warn("#{ROOT} could not #{action}: #{cause}")
        end
      end

      private

      def load_front
        contain("start") do
          require_relative "web/front"
          Front.new(Settings.new(**Recording::OVERRIDES))
        end
      end
    end

    install if Settings.on?("DD_PROFILING_WEB_ENABLED")
  end
  private_constant :Web
end
