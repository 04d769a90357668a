# frozen_string_literal: true

require_relative "../context"

module DatadogProfiling
  module Integrations
    # What the two tracers share.
    module Span
      # What tracers call a request whose route they do not know, such as `GET 200` or `HTTP GET`.
      VAGUE = /\A(?:HTTP )?[A-Z]+(?: \d{3})?\z/

      class << self
        # Tells the sampler this fiber's span. With both tracers, the datadog gem's has precedence.
        def publish
          span_id, root_id, trace_id = DatadogTracer.ids || OpenTelemetry.ids
          Context.span(span_id, root_id, trace_id)
        end

        # A local root span that serves a request or a job has begun. Returns the Work, if that is now the tracer's.
        def root_started(name, job:) = Work.start(name.to_s, Work::PLACEHOLDER, job:)

        def root_finished(name, own)
          if name.to_s.b.match?(VAGUE)
            own&.offer(name.to_s, Work::PATH)
          else
            (own || Work.current)&.offer(name&.to_s, Work::TRACER)
          end
        ensure
          own&.finish
        end
      end
    end
  end
end
