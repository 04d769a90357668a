# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Follows OpenTelemetry's current span, by mirroring each fiber's stack of contexts.
    module OpenTelemetry
      TOP = :datadog_profiling_otel_context
      WHAT = "following OpenTelemetry's spans"
      ROOT = :@datadog_profiling_root
      ENDPOINT_KINDS = %i[server consumer].freeze

      # One attached context. `ids` is nil unless it has a span of this process. `endpoint` is the span, if that is a
      # local root that serves a request or a job.
      Entry = Struct.new(:below, :ids, :endpoint, :work)

      # Prepended to the singleton class of OpenTelemetry::Context.
      module Stack
        def attach(context, *)
          token = super
          OpenTelemetry.push(context)
          token
        end

        def detach(*)
          OpenTelemetry.pop
          super
        end

        def clear(*)
          OpenTelemetry.pop while Thread.current[TOP]
          super
        end
      end

      class << self
        def attach(context) = context.singleton_class.prepend(Stack)

        # The IDs of this fiber's span, its local root and its trace.
        def ids = Thread.current[TOP]&.ids

        # The datadog gem's bridge keeps contexts in traces of its own, and calls nothing that was prepended before it.
        def bridged? = defined?(::Datadog::OpenTelemetry::LOADED)

        def push(context)
          return if bridged?

          entry = Thread.current[TOP] = Entry.new(Thread.current[TOP])
          Integrations.guard(WHAT) do
            describe(entry, ::OpenTelemetry::Trace.current_span(context))
            Span.publish
          end
        end

        def pop
          entry = Thread.current[TOP] or return
          Thread.current[TOP] = entry.below
          Integrations.guard(WHAT) do
            Span.publish
            Span.root_finished(entry.endpoint.name, entry.work) if entry.endpoint
          end
        end

        private

        def describe(entry, span)
          context = span.context
          return if !context.valid? || context.remote?

          span_id = context.span_id.unpack1("Q>")
          trace_id = context.hex_trace_id.to_i(16)
          root_id = span.instance_variable_get(ROOT) || meet(entry, span, span_id, trace_id)
          entry.ids = [span_id, root_id, trace_id]
        end

        # Returns the ID of a new span's local root. A span keeps that, as it may be made current in other threads.
        def meet(entry, span, span_id, trace_id)
          _, root_id, outer_trace_id = entry.below&.ids
          return span.instance_variable_set(ROOT, root_id) if outer_trace_id == trace_id

          link_to_profile(span, span_id)
          start_endpoint(entry, span)
          span.instance_variable_set(ROOT, span_id)
        end

        # Grafana offers a span's profile if it has this attribute. Pyroscope may be behind an OTLP endpoint.
        def link_to_profile(span, span_id)
          return unless Lifecycle.destination?("pyroscope", "otlp") && span.recording?

          span.set_attribute("pyroscope.profile.id", format("%016x", span_id))
        end

        # A span that is not recorded has no kind.
        def start_endpoint(entry, span)
          return unless span.respond_to?(:kind) && ENDPOINT_KINDS.include?(span.kind)

          entry.endpoint = span
          entry.work = Span.root_started(span.name, job: span.kind == :consumer)
        end
      end
    end
  end
end
