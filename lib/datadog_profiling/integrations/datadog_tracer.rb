# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Follows the active span of the datadog gem's tracer, which has no public event for that.
    module DatadogTracer
      CONTEXT = :datadog_profiling_tracer_context
      WORK = :@datadog_profiling_work
      WHAT = "following the datadog gem's spans"
      ENDPOINT_TYPES = %w[web proxy worker].freeze
      # The OpenTelemetry bridge gives spans a kind in place of a type.
      KINDS = { "server" => "web", "consumer" => "worker" }.freeze
      # The tracer gives these the type of a job, though they enqueue one or wait for one.
      CHORES = /\A(?:sidekiq\.(?!job\z)|delayed_job\.|sucker_punch\.perform_)/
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
            DatadogTracer.start_work(self, span)
            Span.publish
          end
          result
        end

        def deactivate_span!(span, *)
          result = super
          Integrations.guard(WHAT) do
            Span.publish
            DatadogTracer.finish_work(self, span)
          end
          result
        end
      end

      # Sees a span get its type after it has started, as those of most job libraries do.
      module SpanType
        def type=(type)
          super
          Integrations.guard(WHAT) do
            trace = Thread.current[CONTEXT]&.active_trace
            DatadogTracer.start_work(trace, self) if trace
          end
        end
      end

      class << self
        def attach_provider(provider) = provider.prepend(Provider)

        def attach_context(context) = context.prepend(TraceContext)

        def attach_trace(trace) = trace.prepend(Trace)

        def attach_span(span) = span.prepend(SpanType)

        def start_work(trace, span)
          return if trace.instance_variable_get(WORK)

          type = endpoint_type(trace, span) or return
          trace.instance_variable_set(WORK, Span.root_started(trace.resource, job: type == "worker"))
        end

        def finish_work(trace, span)
          return unless span.equal?(root_span(trace))

          own = trace.instance_variable_get(WORK)
          trace.instance_variable_set(WORK, nil)
          Span.root_finished(trace.resource, own) if own || endpoint_type(trace, span)
        end

        # The IDs of this fiber's span, its local root and its trace.
        def ids
          trace = Thread.current[CONTEXT]&.active_trace or return
          origin = bridged_origin(trace)
          span_id = trace.active_span&.id || (trace.parent_span_id unless origin.equal?(trace))
          [span_id, root_span(origin)&.id || span_id, trace.id] if span_id
        end

        private

        # Nil unless the span is the root in this process, and serves a request or a job.
        def endpoint_type(trace, span)
          return unless span.equal?(root_span(trace))

          type = span.type || (KINDS[span.get_tag("span.kind")] if bridged_root?(trace))
          type if ENDPOINT_TYPES.include?(type) && !(type == "worker" && CHORES.match?(span.name))
        end

        def bridged_root?(trace) = OpenTelemetry.bridged? && bridged_origin(trace).equal?(trace)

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
