# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Labels a job with its class, through all of its hooks.
    module Resque
      # Prepended to Resque::Job.
      module Job
        def perform(...)
          return super unless payload.is_a?(Hash)

          name = payload["class"].to_s
          Work.job(name, nil, ActiveJob.rank_of(name)) { super }
        end
      end

      def self.attach(job) = job.prepend(Job)
    end
  end
end
