# frozen_string_literal: true

require_relative "log"

module DatadogProfiling
  # Tells the sampler what the current fiber is working on. Until the profiler first starts, it does nothing.
  module Context
    @native = false

    # What every request or query calls is defined outside `class << self`, where YJIT looks constants up at each use.
    def self.start_work(name, rank, job, path)
      return unless @native

      work = Native.start_work(name, rank, job, path)
      work.nil? && Lifecycle.resume_in_child ? Native.start_work(name, rank, job, path) || nil : work || nil
    end

    def self.work = (Native.work if @native)

    def self.offer_action(controller, action, rank) = (Native.offer_action(controller, action, rank) if @native)

    class << self
      attr_writer :native

      # Returns a request that is no fiber's work, or nil when the profiler is off.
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

      # Returns the kind for `end_operation`, or nil when the profiler is off. No dialect of SQL has the number 3.
      def begin_operation(kind, name)
        return unless @native

        begun = Native.begin_operation(kind, name, 3)
        begun = Native.begin_operation(kind = operation_text(kind), operation_text(name), 3) if begun.nil?
        kind if begun
      end

      def end_operation(kind) = Native.end_operation(kind, 1)

      private

      def table(labels)
        case labels
        when Hash then labels
        else converted("with_labels needs a hash") { {}.merge(labels.to_h) } || {}
        end
      end

      def text(value)
        case value
        when nil, String then value
        when Symbol then value.name
        when Integer then value.bit_length < 30 ? value : value.to_s
        else converted("with_labels needs keys and values that become text") { value.to_s }
        end
      end

      def operation_text(value)
        converted("operation needs kinds and names that become text") { String.new(value.to_s) } || ""
      end

      # Runs the application's code. What a timeout raises is held back, so that it is not taken for that code's error.
      def converted(needed)
        Thread.handle_interrupt(StandardError => :never) do
          yield
        rescue StandardError, ScriptError, SystemStackError => e
          Log.warn("#{needed}, and ignores others: #{e.class}")
        end
      end
    end
  end
  private_constant :Context
end
