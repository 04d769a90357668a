# frozen_string_literal: true

require_relative "lifecycle"

module DatadogProfiling
  # The profiler that runs beside the application and delivers a profile each period.
  # Any thread may call these methods, in any order, and none of them raises over a failure of the profiler's.
  module Collector
    class << self
      # Keywords override the environment. False if it was running already or could not start.
      def start(**settings) = Lifecycle.start(settings)

      # Delivers the last profile, under a deadline. False if it was not running.
      def stop = Lifecycle.stop

      def running? = Lifecycle.running?

      # Ends the period now. True if every destination has taken the profile.
      def flush = Lifecycle.flush

      # What the profiler has done, cost and dropped in this process.
      def stats = Lifecycle.stats
    end
  end
end
