# frozen_string_literal: true

require_relative "lifecycle"

module DatadogProfiling
  # Delivers what is open before a call that ends the process and runs no exit hook, as `exit!` and `exec` do.
  module Departure
    @captures = []

    class << self
      # The `profile` blocks and the test suites that are under way and have a file to write.
      attr_reader :captures

      # If the block comes back, having failed or in a daemon, the Collector goes on.
      def around
        return yield unless Ractor.current.equal?(Ractor.main)

        settings = nil
        begin
          Thread.handle_interrupt(Lifecycle::LATER) { settings = deliver }
          yield
        ensure
          Lifecycle.resume_in_child
          Lifecycle.restart(settings) if settings
        end
      end

      # The block runs even if a signal or another thread raises meanwhile, as without the profiler it would have run.
      def at_once
        settings = nil
        Thread.handle_interrupt(Lifecycle::LATER) do
          Ractor.current.equal?(Ractor.main) ? settings = deliver : Native.depart_from_ractor
        ensure
          yield
        end
      ensure
        Lifecycle.restart(settings) if settings
      end

      # The process ends if the block returns.
      def after
        yield
        Thread.handle_interrupt(Lifecycle::LATER) { deliver } if Ractor.current.equal?(Ractor.main)
      end

      private

      def deliver
        captures.dup.each(&:save)
        Lifecycle.depart(abruptly: true)
      end
    end
  end
  private_constant :Departure
end
