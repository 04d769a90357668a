# frozen_string_literal: true

module DatadogProfiling
  module Testing
    # The frames from which a query was made, the outermost first, and what they say of the reason for it.
    class QueryStack
      # Only the application's frames have a `place`, which is their file and line as a message shows them.
      Frame = Struct.new(:name, :file, :is_c, :place) do
        # Without its class. A block has that of the method it is in.
        def method_name = @method_name ||= name[/[^\s#.]*\z/]
      end

      # Ruby's own loops.
      LOOP = /\A(?!Enumerator)(\w+[#.])?(each\w*|reverse_each|map!?|collect!?|select!?|filter!?|reject!?|sum|count|find|
              (find_)?index|to_h|any\?|all\?|none\?|transform_values!?|times|upto|downto|step|loop)\z/x
      # These loop over subscribers, callbacks and routes, and not over records.
      PLUMBING = %r{/(active_support/(notifications|callbacks)|action_dispatch/)}
      BATCHES = %w[batch_on_loaded_relation batch_on_unloaded_relation each_batch each_page find_in_batches
                   in_batches].freeze
      # The same, but with a loop over single items between them and their block.
      SLICES = %w[each_slice in_groups_of].freeze
      # Active Record's and Sequel's. They make one query for each association, of which several may share a table.
      PRELOADERS = %w[preload_associations eager_load].freeze
      # Unlike Active Record, Sequel does not mark the statements with which it connects and reads the schema.
      SEQUELS_OWN = %w[new_connection schema get_db_schema].freeze

      def initialize(frames)
        @frames = frames
      end

      # The application's frames, the innermost first. Recursion adds none.
      def own_frames = @own_frames ||= @frames.select(&:place).reverse.uniq(&:place)

      # `while` and recursion do not show.
      def in_loop? = loop_in?(@frames)

      # Whether it is made once for many records, which is what an N+1 is fixed with.
      def for_many_records?
        return true if library_frames.any? { |frame| PRELOADERS.include?(frame.method_name) }

        in_batch = frames_in_batch
        !in_batch.nil? && !loop_in?(in_batch)
      end

      def association? = library_frames.any? { |frame| frame.file.include?("/active_record/associations/") }

      def schema? = library_frames.any? { |it| SEQUELS_OWN.include?(it.method_name) && it.file.include?("/sequel/") }

      private

      # Those beneath the application's last.
      def library_frames = @library_frames ||= @frames.reverse.take_while { |frame| !frame.place }

      def frames_in_batch
        at = @frames.rindex { |frame| BATCHES.include?(frame.method_name) || SLICES.include?(frame.method_name) }
        return unless at

        SLICES.include?(@frames[at].method_name) ? @frames[at..].drop_while { |frame| !frame.place } : @frames[at..]
      end

      # A method of Enumerable only calls `each`, which may still be loading a relation.
      def loop_in?(frames)
        frames.each_cons(3).any? do |outer, frame, inner|
          (frame.is_c || frame.file.start_with?("<internal:")) && LOOP.match?(frame.name) &&
            !PLUMBING.match?(outer.file) && !inner.name.match?(/\A(\S+#)?each\z/)
        end
      end
    end
  end
end
