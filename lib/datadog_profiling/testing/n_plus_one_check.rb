# frozen_string_literal: true

require_relative "query_check"

module DatadogProfiling
  module Testing
    # Fails a block that reads the same statement again and again by way of the same lines of the application.
    #
    # The findings wait for a cost that matters. A test has two or three rows, so here it is enough that it repeats.
    class NPlusOneCheck < QueryCheck
      Repeat = Struct.new(:statement, :frames, :runs, :cached)

      # Where no loop shows, twice may be two calls on one line.
      LEAST_IN_LOOP = 2
      LEAST = 3
      SHOWN_FRAMES = 4
      READ = /\A\(*(SELECT|WITH)\b/i
      # A page of rows, unless they are those of one parent record.
      PAGE = /\A(?!.*_id["`]? = \?)(?=.* LIMIT \?)(?=.* OFFSET \?|.*> \?.* ORDER BY )/im
      REMEDY = "Load the records together before the loop, with `includes`, `preload`, `eager` or one `where`."

      def description = "make no N+1 query"

      private

      def measure(block)
        groups = super.select { |row| suspect?(row) }
                      .group_by { |row| [row.statement, row.stack.own_frames.map(&:place).sort] }
        @repeats = groups.values.filter_map { |own| repeat_in(own) }.sort_by { |it| [-it.runs, it.statement] }
      end

      def suspect?(row) = READ.match?(row.statement) && !PAGE.match?(row.statement) && !row.stack.for_many_records?

      # The cache answers for an association only because the test's rows share a parent, as real ones will not.
      def repeat_in(own)
        cached = own.select { |row| row.stack.association? }.sum(&:cached)
        runs = own.sum(&:sent) + cached
        return if runs < (own.any? { |row| row.stack.in_loop? } ? LEAST_IN_LOOP : LEAST)

        Repeat.new(own.first.statement, own.first.stack.own_frames, runs, cached)
      end

      def within? = @repeats.empty?

      def outcome = "it made #{@repeats.empty? ? "none" : @repeats.size}"

      def details = [*first_lines(@repeats) { |repeat| describe(repeat) }, REMEDY].join("\n")

      def describe(repeat)
        cached = " (#{repeat.cached} from the query cache)" if repeat.cached.positive?
        innermost, *callers = repeat.frames.first(SHOWN_FRAMES)
        ["  #{repeat.runs} times#{cached}: #{abridged(repeat.statement)}", "    at #{line_of(innermost)}",
         *callers.map { |frame| "    from #{line_of(frame)}" }].join("\n")
      end
    end
  end
end
