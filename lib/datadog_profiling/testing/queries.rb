# frozen_string_literal: true

require_relative "query_stack"
require_relative "recording"

module DatadogProfiling
  module Testing
    # Every query that a block made on its own thread, by statement and stack.
    class Queries
      # `cached` answers are not in `sent`.
      Row = Struct.new(:statement, :stack, :sent, :cached)

      SETTINGS = { operations_enabled: true, show_classes: true, max_frames: 3000, allocation_enabled: false,
                   allocation_exact: false, heap_enabled: false, retainers: false,
                   native_memory_enabled: false }.freeze
      # An operation of this kind shows that operations are being counted.
      PROBE = "assertion"
      # Each of these can cost a query its count, its statement or its stack.
      LOSSES = %i[dictionary_full naming_backlog_full operation operation_name out_of_memory period_full
                  queue_full].freeze
      TRANSACTION = /\A(BEGIN|COMMIT|END|ROLLBACK|SAVEPOINT|RELEASE|(START|SET) TRANSACTION)\b/i
      OWN_FILE = "datadog_profiling/testing/queries.rb"

      # Without those of transactions and of the schema.
      attr_reader :rows

      def initialize(block)
        pprof = Recording.new(SETTINGS).of_own_thread do
          block.call
          DatadogProfiling.operation(PROBE, "queries") { nil }
        end
        Native.operations_by_stack(pprof) => { operations:, frames:, dropped:, app_root: }
        reason = unseen(operations) || lost(dropped)
        raise Error, "queries cannot be counted, because #{reason}" if reason

        @rows = rows_of(operations, placed(frames, app_files(pprof, app_root)))
      end

      private

      def unseen(operations)
        kinds = operations.map { |operation| operation[:kind] }
        if !kinds.include?(PROBE)
          "the profiler counts no operations here; `datadog-profiling doctor` says why"
        elsif !defined?(::ActiveRecord) && !defined?(::Sequel) && !kinds.include?("query")
          "neither Active Record nor Sequel is loaded"
        elsif unsubscribed?
          "the profiler's subscriber to sql.active_record has been removed"
        end
      end

      # Tests that unsubscribe by the event's name remove every subscriber.
      def unsubscribed?
        return false if !defined?(::ActiveRecord) || ::ActiveRecord.autoload?(:Base) || !defined?(::ActiveRecord::Base)

        listeners = ::ActiveSupport::Notifications.notifier.listeners_for("sql.active_record")
        listeners.none? { |listener| Integrations::ActiveRecord.equal?(listener.instance_variable_get(:@delegate)) }
      end

      def lost(dropped)
        losses = dropped.keys & LOSSES
        "the block passed a limit of the profiler: #{losses.join(", ")}" unless losses.empty?
      end

      # The name of each of the application's files, by every path that a frame may have for it.
      def app_files(pprof, root)
        names = Profile.new(pprof).top(type: "operation-count", by: :file, app: true, limit: nil).map { _1[:name] }
        names.flat_map { |name| [name, "./#{name}", File.join(root, name)].product([name]) }.to_h
      end

      def placed(frames, files)
        frames.map do |frame|
          frame => { name:, file:, line:, is_c: }
          QueryStack::Frame.new(name, file, is_c, ("#{files[file]}:#{line}" if files.key?(file) && !is_c))
        end
      end

      def rows_of(operations, frames)
        operations.filter_map do |operation|
          operation => { kind:, name:, count:, stack: }
          counts = { "query" => [count, 0], "cached query" => [0, count] }[kind]
          next if counts.nil? || TRANSACTION.match?(name)

          in_block = frames.values_at(*stack).take_while { |frame| !frame.file.end_with?(OWN_FILE) }
          row = Row.new(name, QueryStack.new(in_block.reverse), *counts)
          row unless row.stack.schema?
        end
      end
    end
  end
end
