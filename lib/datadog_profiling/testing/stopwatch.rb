# frozen_string_literal: true

require_relative "text"

module DatadogProfiling
  module Testing
    # Divides the time of one thread among the parts of a suite. Each instant goes to the innermost part alone, so the
    # parts add up. A part is one of the Strings below, or a factory's Symbol.
    #
    # Timing allocates no object, since it may happen inside an allocation budget.
    class Stopwatch
      EXAMPLES = "examples"
      BEFORE = "before hooks (setup)"
      AFTER = "after hooks (teardown)"
      AROUND = "around hooks"
      FIXTURES = "fixtures"
      BETWEEN = "between examples"
      KEY = :datadog_profiling_stopwatch

      class << self
        # That of the calling thread, while it runs an example or a hook.
        def current = Thread.current.thread_variable_get(KEY)

        def measure(part, &) = (own = current) ? own.measure(part, &) : yield
      end

      # When it was made, by Native.wall_clock.
      attr_reader :started_at

      def initialize
        @part = BETWEEN
        @started_at = @since = Native.wall_clock
        @times, @runs, @nested_runs = Array.new(3) { Hash.new(0) }
      end

      # Makes it the current one, and times the block.
      def run(part, &)
        Thread.current.thread_variable_set(KEY, self)
        measure(part, &)
      ensure
        Thread.current.thread_variable_set(KEY, nil)
      end

      def measure(part)
        outer = @part
        @runs[part] += 1
        @nested_runs[part] += 1 if outer.is_a?(Symbol)
        switch(part)
        yield
      ensure
        switch(outer)
      end

      # The time from now on goes to that part, until the block that is being measured ends.
      def switch(part)
        now = Native.wall_clock
        @times[@part] += now - @since
        @since = now
        @part = part
      end

      # What it has measured since the last call, in nanoseconds. An idle thread may never run another example, so its
      # wait is not in that.
      def take
        switch(@part) unless @part == BETWEEN
        factories, parts = @times.partition { |part, _| part.is_a?(Symbol) }
        factories = factories.map { |name, time| [Text.printable(name.name), time, @runs[name], @nested_runs[name]] }
        [@times, @runs, @nested_runs].each(&:clear)
        { parts:, factories: }
      end
    end
  end
end
