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
    end
  end
end
