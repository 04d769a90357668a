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
    LATER = { Object => :never }.freeze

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
        delivery = patience = nil
        contain("stop") do
          next unless (patience = @settings&.[](:shutdown_timeout))

          refresh
          @settings = nil
          delivery = Native.stop
        end
        delivery&.wait(patience.to_f)
        !delivery.nil?
      end

      def flush(timeout = :upload_timeout)
        settings = @settings
        delivery = nil
        contain("flush") { delivery = Native.flush if settings && refresh }
        delivery ? delivery.wait(settings[timeout].to_f) : false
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
        user = nil
        Thread.handle_interrupt(LATER) { prepare(settings) if (user = join(settings)) }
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

      # With the application's interrupts held back, a step is never half done, and any error in it is ours.
      def contain(action)
        Thread.handle_interrupt(LATER) do
          yield ? true : false
        rescue StandardError, ScriptError => e
          Log.warn("the profiler could not #{action}: #{e.message.lines.first&.chomp}")
          false
        end
      end
    end
  end
  private_constant :Lifecycle
end
