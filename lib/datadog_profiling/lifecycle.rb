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
    # In seconds: how long an exit may take before the period so far is delivered anyway.
    SLOW_EXIT = 2

    # The settings of the running Collector, and the process that it was started in.
    @settings = nil
    @pid = nil
    # The settings with which the profiler stands by, if it does.
    @standby = nil
    # Its finalizer stops the Collector.
    @exit_token = nil

    class << self
      def start(overrides)
        contain("start") do
          next Log.warn("profiling is off, because #{Extension.failure}") unless Extension.load

          next if running?

          settings = Settings.new(**overrides).with(Integrations.configured)
          !settings.switched_off? && start_with(settings) && look_for_agent(settings)
        end
      end

      # The datadog gem has been configured. The open period goes on, and is filed by the new settings. Only a change
      # to what is sampled ends it.
      def follow(configured)
        contain("follow the datadog gem's settings") do
          old = @settings
          next if (settings = old&.with(configured)).equal?(old)

          Native.redirect((@settings = settings).export)
          refresh
          next if settings.sampling == old.sampling && !settings.switched_off?

          @settings = nil
          Native.stop
          start_with(settings) unless settings.switched_off?
        end
      end

      def destination?(*kinds) = @settings&.export&.fetch(:destinations)&.any? { |it| kinds.include?(it[:kind]) }

      def stand_by(settings = nil)
        contain("stand by") do
          next Log.warn("standby is off, because #{Extension.failure}") unless Extension.load

          settings ||= Settings.new
          next stand_by_with(settings) if settings[:control_enabled]

          Log.warn("standby is off, because #{settings.origin(:control_enabled)} leaves no way to ask for anything")
        end
      end

      def stop
        delivery = patience = nil
        contain("stop") do
          settle(:shutdown_timeout)
          next unless (patience = @settings&.[](:shutdown_timeout))

          refresh
          @settings = nil
          delivery = Native.stop
        end
        delivery&.wait(patience.to_f)
        !delivery.nil?
      end

      def flush
        settings = @settings
        delivery = nil
        settle(:upload_timeout)
        contain("flush") { delivery = Native.flush if settings && refresh }
        delivery ? delivery.wait(settings[:upload_timeout].to_f) : false
      end

      def running? = !@settings.nil? && Native.running?

      def stats
        Extension.load ? Native.stats : { running: false, failures: [Extension.failure] }
      end

      # Describes the process anew, for when more gems have loaded.
      def refresh
        settings = @settings || @standby
        contain("describe the process") { settings && !Native.describe_process(ProcessInfo.for_native(settings)) }
      end

      # Starts afresh in a child of the process that was being profiled. False if there is nothing to do.
      def resume_in_child
        return false if @pid == Process.pid || !Ractor.current.equal?(Ractor.main)

        settings = @settings
        stands_by = @standby ? stand_by(@standby) : false
        settings ? restart(settings) : stands_by
      end

      def restart(settings) = contain("go on") { start_with(settings) }

      # Delivers every last profile, in a process that is ending. Returns the settings if the Collector was running.
      def depart(abruptly:)
        contain("search the heap") { settle(:shutdown_timeout) } unless abruptly
        settings = @settings
        contain("deliver the last profile") do
          refresh
          @settings = nil
          Native.depart(abruptly)
        end
        settings
      end

      # What comes before a start. The wrappers see only what happens after them.
      def prepare_process
        ProcessHooks.install
        Native.prepare_for_ractor if Ractor.count > 1
      end

      # What follows a start.
      def prepare_threads(settings)
        Context.native = true
        Thread.list.each { |thread| adopt(thread) }
        Native.watch_fibers if Fiber.scheduler || Thread.list.size > 1
        Integrations.install(settings)
      end

      private

      def start_with(settings)
        @pid = Process.pid
        prepare_process
        return false unless Native.start(settings.sampling, settings.export, ProcessInfo.for_native(settings))

        @settings = settings
        stop_at_exit
        prepare_threads(settings)
        Native.open_channel if settings[:control_enabled]
        true
      end

      def stand_by_with(settings)
        @pid = Process.pid
        prepare_process
        Native.stand_by(settings.sampling, ProcessInfo.for_native(settings))
        @standby = settings
        stop_at_exit
        prepare_threads(settings)
        Native.open_channel&.then { |cause| Log.warn("on standby nothing can be asked for, because #{cause}") }
        true
      end

      # Somebody who has only switched profiling on would otherwise wait a minute to learn that it goes nowhere.
      # The datadog gem may yet be told where the agent is.
      def look_for_agent(settings)
        address = Settings::Destinations.new(settings).presumed_agent
        return true if address.nil? || Native.listens?(address) || Loader.datadog_gem?

        Log.warn("profiling is on, but no destination is set and no Datadog agent answers at #{address}. " \
                 "To write profiles to a folder, set DD_PROFILING_OUTPUT_DIR=tmp/profiles")
        true
      end

      # Has the heap searched for the profile that is about to end, for as long as that setting allows.
      def settle(timeout)
        settings = @settings
        return if !settings&.[](:retainers) || Native.settle(settings[timeout].to_f)

        Log.warn("a profile lacks the newest retainers, because the search took longer than #{timeout} allows")
      end

      def adopt(thread)
        ProcessHooks.name_thread(thread)
        Native.adopt_thread(thread, (thread.native_thread_id if thread.respond_to?(:native_thread_id)).to_i)
        Native.forget_thread(thread) unless thread.alive?
      end

      # Exit hooks that were registered before ours run after it, and one of them may be the whole program. Only
      # finalizers run after them all. A child inherits both.
      def stop_at_exit
        return if @exit_token

        ObjectSpace.define_finalizer(@exit_token = Object.new) do
          @exit_token = nil
          depart(abruptly: false)
        end
        # A thread that will not die keeps Ruby from its finalizers until the process is killed.
        at_exit { Native.end_period_within(SLOW_EXIT) }
      end

      # With the application's interrupts held back, a step is never half done, and any error in it is ours.
      def contain(action)
        Thread.handle_interrupt(LATER) do
          yield ? true : false
        rescue StandardError, ScriptError, NoMemoryError => e
          Log.warn("the profiler could not #{action}: #{e.message.lines.first&.chomp}")
          false
        end
      end
    end
  end
  private_constant :Lifecycle
end
