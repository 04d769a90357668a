# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Labels a job with its class, or with the class that it wraps, all through Sidekiq's middleware and retries.
    module Sidekiq
      # Prepended to Sidekiq::Processor.
      module Processor
        private

        def dispatch(job, *)
          job.is_a?(Hash) ? Work.job((job["wrapped"] || job["class"]).to_s, job["jid"]) { super } : super
        end
      end

      def self.attach(processor) = processor.prepend(Processor)
    end
  end
end
