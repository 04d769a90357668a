# frozen_string_literal: true

require_relative "../capture"

module DatadogProfiling
  module Testing
    # One use of the profiler, which records either a block on its own thread or examples until it is closed.
    class Recording < Capture
      # A thread must not go on while another is still hooking the libraries.
      JOINING = Mutex.new

      def initialize(settings)
        super(settings, nil)
        @is_of_process = false
      end

      # The pprof of what the calling thread does in the block.
      def of_own_thread(&)
        raise Error, Extension.failure unless Extension.load

        Thread.handle_interrupt(Lifecycle::LATER) { join }
        Native.capture_own_thread(@user, ProcessInfo.for_native(@settings), &)
        Native.captured(@user)
      ensure
        close
      end

      # Records every thread or else the calling one, from now on.
      def open(is_of_process)
        @is_of_process = is_of_process
        Thread.handle_interrupt(Lifecycle::LATER) { join }
        restart
      end

      # All that it has recorded since it was opened or restarted.
      def profile = fetch

      def restart = Native.record_examples(@user, ProcessInfo.for_native(@settings), @is_of_process)

      def close
        Thread.handle_interrupt(Lifecycle::LATER) { Native.leave(@user) if @user }
      end

      private

      def join = JOINING.synchronize { super }
    end
  end
end
