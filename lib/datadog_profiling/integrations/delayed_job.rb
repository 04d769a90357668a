# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Labels a job with its class or its delayed method, from the loading of its payload to its deletion or retry.
    module DelayedJob
      # Prepended to Delayed::Worker. The name stays only if the payload cannot be loaded.
      module Worker
        def run(*) = Work.job("Delayed::Job", nil, Work::PLACEHOLDER) { super }
      end

      # Prepended to Delayed::Backend::Base.
      module Job
        def invoke_job(...)
          name = Integrations.guard("naming a job") { DelayedJob.name_of(self) }
          Work.job(name, (id&.to_s if respond_to?(:id)), name ? ActiveJob.rank_of(name) : Work::PLACEHOLDER) { super }
        end
      end

      class << self
        def attach(worker)
          worker.prepend(Worker)
          ::Delayed::Backend::Base.prepend(Job)
        end

        # A job's own `display_name` often has its arguments in it.
        def name_of(job)
          payload = job.payload_object
          payload.is_a?(::Delayed::PerformableMethod) ? payload.display_name : payload.class.name
        rescue ::Delayed::DeserializationError
          nil
        end
      end
    end
  end
end
