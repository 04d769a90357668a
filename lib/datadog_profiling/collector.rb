# frozen_string_literal: true

require_relative "loader"

module DatadogProfiling
  # The profiler that runs beside the application and delivers a profile each period.
  # Any thread may call these methods, in any order, and none of them raises over a failure of the profiler's.
  module Collector
    class << self
      # Keywords override the environment. False if it was running already or could not start.
      def start(**settings)
        return Lifecycle.start(settings.merge(enabled: true)) if Loader.load

        Log.warn("profiling is off, because #{Loader.failure}")
        false
      end

      # Delivers the last profile, under a deadline. False if it was not running.
      def stop = Loader.loaded? && Lifecycle.stop

      def running? = Loader.loaded? && Lifecycle.running?

      # Ends the period now. True if every destination has taken the profile.
      def flush = Loader.loaded? && Lifecycle.flush

      # What the profiler has done, cost and dropped in this process.
      def stats = Loader.load ? Lifecycle.stats : { running: false, failures: [Loader.failure] }
    end
  end
end
