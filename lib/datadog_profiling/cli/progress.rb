# frozen_string_literal: true

module DatadogProfiling
  module CLI
    # Warns of skipped files and, on a terminal, counts the files of a merge that takes a while.
    class Progress
      MAX_WARNINGS = 20
      QUIET_SECONDS = 0.3

      def initialize(err)
        @err = err
        @started = now
        @warned = []
        @showing = false
      end

      def update(read, found, warnings)
        (warnings - @warned).each do |warning|
          say(warning) if (@warned << warning).size <= MAX_WARNINGS
        end
        return unless @err.tty? && found > 1 && now - @started > QUIET_SECONDS

        @err.write("\r\e[KReading profiles: #{read} of #{found}")
        @showing = true
      end

      def finish
        clear
        say("#{@warned.size - MAX_WARNINGS} more files were skipped") if @warned.size > MAX_WARNINGS
      end

      private

      def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

      def say(warning)
        clear
        @err.puts "datadog-profiling: warning: #{warning}"
      end

      def clear
        @err.write("\r\e[K") if @showing
        @showing = false
      end
    end
  end
end
