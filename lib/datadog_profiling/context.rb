# frozen_string_literal: true

require_relative "log"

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

      # What `restore_labels` needs to undo the labels that are set from now on, or nil when the profiler is off.
      def label_mark = (Native.label_mark if @native)

      # It follows `label_mark`. Strings, Symbols and small Integers are set with no allocation, in Ruby or in Rust.
      def set_label(key, value) = Native.set_label(text(key), text(value))

      # It goes through a copy of the application's hash, so that another thread may add to that meanwhile.
      def add_labels(labels, keywords)
        (labels ? table(labels).merge(keywords) : keywords).each { |key, value| set_label(key, value) }
      end

      def restore_labels(mark) = Native.restore_labels(mark)

      private

      def table(labels)
        case labels
        when Hash then labels
        else converted("a hash") { {}.merge(labels.to_h) } || {}
        end
      end

      def text(value)
        case value
        when nil, String then value
        when Symbol then value.name
        when Integer then value.bit_length < 30 ? value : value.to_s
        else converted("keys and values that become text") { value.to_s }
        end
      end

      # Runs the application's code. What a timeout raises is held back, so that it is not taken for that code's error.
      def converted(needed)
        Thread.handle_interrupt(StandardError => :never) do
          yield
        rescue StandardError, ScriptError, SystemStackError => e
          Log.warn("with_labels needs #{needed}, and ignores others: #{e.class}")
        end
      end
    end
  end
  private_constant :Context
end
