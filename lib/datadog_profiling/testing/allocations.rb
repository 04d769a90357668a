# frozen_string_literal: true

require_relative "recording"

module DatadogProfiling
  module Testing
    # Every object or byte that a block allocated on its own thread, by line of the application.
    class Allocations
      # Shows that allocations are being counted.
      Marker = Class.new

      SETTINGS = { allocation_exact: true, show_classes: true, heap_enabled: false, retainers: false,
                   native_memory_enabled: false }.freeze
      CLASS = "allocation class"
      # The VM makes these for its caches the first time that code runs, so they depend on what ran before.
      LEFT_OUT = { "ruby vm type" => "T_IMEMO", CLASS => [Marker.name, "(VM Internal, T_DATA)"] }.freeze

      # With `classes`, only their direct instances count.
      def initialize(block, classes: [], type: :allocations)
        # The first call of a method fills a cache, whose bytes are not the block's.
        Marker.allocate
        # With free slots at hand, the block does not pay for the bookkeeping of a new page of the heap.
        GC.start(full_mark: false) if type == :bytes
        pprof = Recording.new(SETTINGS).of_own_thread do
          Marker.allocate
          block.call
        end
        @profile = Profile.new(pprof)
        labels = { "thread id" => thread_id, CLASS => (classes.map(&:to_s) unless classes.empty?) }
        @filters = { type:, labels:, without_labels: LEFT_OUT, limit: nil }
      end

      def total = lines.sum { |line| line[:self] }

      # Rows as Profile#top gives them, largest first.
      def lines = @lines ||= @profile.top(by: :line, app: true, **@filters).select { |line| line[:self].positive? }

      def classes = @profile.top(by: "label:#{CLASS}", **@filters).to_h { |row| [row[:name], row[:self]] }

      private

      def thread_id
        marked = @profile.top(type: :allocations, by: "label:thread id", labels: { CLASS => Marker.name })
        marked.fetch(0).fetch(:name)
      rescue ArgumentError, IndexError
        raise "allocations cannot be counted on Ruby #{RUBY_VERSION} here; `datadog-profiling doctor` says why"
      end
    end
  end
end
