# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Labels a job with its class, from the loading of its arguments to its last callback.
    module ActiveJob
      # Prepended to ActiveJob::Base.
      module Job
        def perform_now(...) = Work.job(self.class.name, job_id) { super }
      end

      def self.attach(base) = base.prepend(Job)

      # An adapter wraps every job in one class, whose name gives way to the real one.
      def self.rank_of(name) = name&.start_with?("ActiveJob::") ? Work::PLACEHOLDER : Work::FRAMEWORK
    end
  end
end
