# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Follows the active span of the datadog gem's tracer, which has no public event for that.
    module DatadogTracer
      CONTEXT = :datadog_profiling_tracer_context
      WHAT = "following the datadog gem's spans"
      ENDPOINT_TYPES = %w[web proxy worker].freeze
      BRIDGE_DEPTH = 100

      # Notes each fiber's context. Asking the tracer for it would take a lock, and could initialize the tracer.
      module Provider
        def context(key = nil)
          key ? super : (Thread.current[CONTEXT] = super)
        end
      end

      # Sees a fiber change its trace.
      module TraceContext
        private

        def set_active_trace!(*)
          super.tap { Integrations.guard(WHAT) { Span.publish } }
        end
      end

      # Sees a trace change its span.
      module Trace
        private

        def activate_span!(span, *)
          result = super
          Integrations.guard(WHAT) do
            if DatadogTracer.endpoint?(span, @root_span)
              @datadog_profiling_work = Span.root_started(resource, job: span.type == "worker")
            end
            Span.publish
          end
          result
        end

        def deactivate_span!(span, *)
          result = super
          Integrations.guard(WHAT) do
            Span.publish
            own = @datadog_profiling_work if span.equal?(@root_span)
            Span.root_finished(resource, own) if own || DatadogTracer.endpoint?(span, @root_span)
          end
          result
        end
      end

      class << self
        def attach_provider(provider) = provider.prepend(Provider)

        def attach_context(context) = context.prepend(TraceContext)

        def attach_trace(trace) = trace.prepend(Trace)

        def endpoint?(span, root) = span.equal?(root) && ENDPOINT_TYPES.include?(span.type)

        # The IDs of this fiber's span, its local root and its trace.
        def ids
          trace = Thread.current[CONTEXT]&.active_trace or return
          origin = bridged_origin(trace)
          span_id = trace.active_span&.id || (trace.parent_span_id unless origin.equal?(trace))
          [span_id, root_span(origin)&.id || span_id, trace.id] if span_id
        end

        private

        def root_span(trace) = trace.instance_variable_get(:@root_span)

        # The gem's OpenTelemetry bridge continues a trace in a copy for each span. This finds the first that has a span
        # of this process.
        def bridged_origin(trace)
          BRIDGE_DEPTH.times do
            values = trace.instance_variable_get(:@otel_values) or break
            outer = values.each_value.find { |value| value.respond_to?(:datadog_trace) }&.datadog_trace
            break if outer.nil? || outer.equal?(trace) || outer.id != trace.id || root_span(outer).nil?

            trace = outer
          end
          trace
        end
      end
    end
  end
end
