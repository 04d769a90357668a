# frozen_string_literal: true

module DatadogProfiling
  # Tells the sampler what the current fiber is working on. Until the profiler first starts, it does nothing.
  module Context
    @native = false

    class << self
      attr_writer :native

      # Returns the request, or nil when the profiler is off. It has `name=`, `name`, `finish`, `join` and `leave`.
      def begin_request(name = nil)
        Native.begin_request(name) || (Native.begin_request(name) if Lifecycle.resume_in_child) if @native
      end

      def request = (Native.request if @native)

      def span(span_id, local_root_span_id, trace_id)
        Native.set_span(span_id, local_root_span_id, trace_id) if @native
      end

      # Returns what `restore_labels` needs, or nil if nothing changed.
      def add_labels(labels, keywords)
        return unless @native

        pairs = []
        (labels ? labels.to_h.merge(keywords) : keywords).each { |key, value| pairs.push(key.to_s, value&.to_s) }
        Native.add_labels(pairs)
      rescue NoMethodError, TypeError => e
        Log.warn("with_labels needs a hash of values that have `to_s`, and ignores others: #{e.class}")
      end

      def restore_labels(outer) = Native.restore_labels(outer)
    end
  end
  private_constant :Context
end
