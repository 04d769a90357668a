# frozen_string_literal: true

module DatadogProfiling
  # Wraps the few core methods after which the profiler must act, and for which Ruby has no event.
  module ProcessHooks
    # Process.daemon forks without Process._fork, and its parent exits without running exit hooks.
    module Forking
      def _fork
        pid = super
        Lifecycle.resume_in_child if pid.zero?
        pid
      end

      def daemon(*)
        Lifecycle.flush(:shutdown_timeout)
        super.tap { Lifecycle.resume_in_child }
      end
    end

    # The application may take the profiler's signal, or reset it.
    module Trapping
      def trap(...)
        super(...)
      ensure
        Native.recheck_signal
      end
    end

    # The same for Kernel#trap, which is private.
    module PrivateTrapping
      private

      def trap(...)
        super(...)
      ensure
        Native.recheck_signal
      end
    end

    # A sample cannot call Thread#name, so the sampler keeps a copy.
    module ThreadNaming
      def name=(name)
        super.tap { ProcessHooks.name_thread(self) }
      end
    end

    # Some hooks must be off before a second Ractor exists.
    module RactorStarting
      def new(...)
        Native.prepare_for_ractor
        super(...)
      end
    end

    class << self
      # Prepending twice changes nothing.
      def install
        Process.singleton_class.prepend(Forking) if Process.respond_to?(:_fork)
        [Signal, Kernel].each { |owner| owner.singleton_class.prepend(Trapping) }
        Kernel.prepend(PrivateTrapping)
        Thread.prepend(ThreadNaming)
        Ractor.singleton_class.prepend(RactorStarting)
      end

      def name_thread(thread)
        name = Thread.instance_method(:name).bind_call(thread)
        Native.name_thread(thread, name || ("main" if thread.equal?(Thread.main)))
      end
    end
  end
  private_constant :ProcessHooks
end
