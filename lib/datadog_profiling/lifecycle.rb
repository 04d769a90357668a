# frozen_string_literal: true

require_relative "context"
require_relative "extension"
require_relative "integrations"
require_relative "process_hooks"
require_relative "process_info"
require_relative "settings"

module DatadogProfiling
  # Starts and stops the extension, and carries the Collector through forks and to the exit.
  #
  # It takes no lock, so it works in a trap handler. Each call of the extension is one step under the GVL.
  module Lifecycle
    # The settings of the running Collector, and the process that it was started in.
    @settings = nil
    @pid = nil
    @exit_hook = false

    class << self
      def start(overrides)
        contain("start") do
          next Log.warn("profiling is off, because #{Extension.failure}") unless Extension.load

          !running? && start_with(Settings.new(**overrides))
        end
      end

      def stop
        settings = @settings
        contain("stop") do
          next unless settings

          refresh
          @settings = nil
          !Native.stop(settings[:shutdown_timeout].to_f).nil?
        end
      end

      def flush(timeout = :upload_timeout)
        settings = @settings
        contain("flush") { settings && refresh && Native.flush(settings[timeout].to_f) }
      end

      def running? = !@settings.nil? && Native.running?

      def stats
        Extension.load ? Native.stats : { running: false, failures: [Extension.failure] }
      end

      # Describes the process anew, for when more gems have loaded.
      def refresh
        settings = @settings
        contain("describe the process") { settings && !Native.describe_process(ProcessInfo.current(settings)) }
      end

      # Starts afresh in a child of the process that was being profiled. False if there is nothing to do.
      def resume_in_child
        return false if @pid == Process.pid || !Ractor.current.equal?(Ractor.main)

        settings = @settings
        contain("go on in a child process") { settings && start_with(settings) }
      end

      # Returns the block's profile as uncompressed pprof.
      def capture(overrides, &)
        raise Error, Extension.failure unless Extension.load

        settings = Settings.new(**overrides)
        user = join(settings)
        prepare(settings)
        Native.capture(user, ProcessInfo.current(settings), &)
      ensure
        Native.leave(user) if user
      end

      private

      def join(settings)
        Native.join(settings.sampling)
      rescue RuntimeError => e
        raise Error, "the profiler could not start: #{e.message}"
      end

      def start_with(settings)
        @pid = Process.pid
        return false unless Native.start(settings.sampling, settings.export, ProcessInfo.current(settings))

        @settings = settings
        stop_at_exit
        prepare(settings)
        true
      end

      def prepare(settings)
        Context.native = true
        ProcessHooks.install
        Thread.list.each { |thread| adopt(thread) }
        Integrations.install(settings)
      end

      def adopt(thread)
        ProcessHooks.name_thread(thread)
        Native.adopt_thread(thread, (thread.native_thread_id if thread.respond_to?(:native_thread_id)).to_i)
        Native.forget_thread(thread) unless thread.alive?
      end

      # A child inherits the hook, unless it was forked while the hooks were running.
      def stop_at_exit
        return if @exit_hook

        @exit_hook = true
        at_exit do
          @exit_hook = false
          stop
        end
      end

      def contain(action)
        yield ? true : false
      rescue StandardError, ScriptError => e
        # Timeout::Error and the like are raised into this thread by the application, for itself.
        raise unless e.instance_of?(RuntimeError) || e.backtrace_locations&.first&.path&.start_with?(__dir__)

        Log.warn("the profiler could not #{action}: #{e.message.lines.first&.chomp}")
        false
      end
    end
  end
  private_constant :Lifecycle
end
