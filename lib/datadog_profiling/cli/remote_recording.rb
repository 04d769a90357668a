# frozen_string_literal: true

require_relative "call"

module DatadogProfiling
  module CLI
    # Records a running process and its workers, those that are forked meanwhile too. Each process stops recording when
    # its call ends, or when it has heard nothing for 30 s.
    class RemoteRecording
      # In seconds. The last answer can wait for a search of the heap.
      LAST_PATIENCE = 180

      # The processes that have had no Ruby code running so far, and so have not begun.
      attr_reader :idle

      # `wanted` names what to record beside time. Each period is yielded with its process ID, as pprof.
      def initialize(pid, err, wanted: {}, workers: true, &on_period)
        @family = -> { RunningProcess.family(pid, workers:) }
        @err = err
        @request = { command: :record, **wanted }
        @on_period = on_period
        @calls = []
        @known = []
        @idle = []
        failures = add(@family.call)
        raise failures.first if @calls.empty?

        failures.each { |failure| warn(failure.message) }
      end

      def size = @calls.size

      # `command` is :wait, or :cut to end a period. False if no process is left.
      def step(command)
        exchange(command, Call::PATIENCE)
        !@calls.empty?
      end

      def add_new_workers
        add(@family.call.reject { |process| @known.include?(process.pid) }).each { |failure| warn(failure.message) }
      rescue Failure
        nil
      end

      def finish = exchange(:finish, LAST_PATIENCE)

      def close = @calls.each(&:close).clear

      private

      def warn(message) = @err.puts("#{"\r\e[K" if @err.tty?}datadog-profiling: warning: #{message}")

      # Returns the failures.
      def add(processes)
        @known.concat(processes.map(&:pid))
        begun = Call.together(processes) { |process| Call.new(process).then { |call| [call, call.ask(@request)] } }
        begun.grep(Array).each { |call, answer| take((@calls << call).last, answer) }
        begun.grep(Failure)
      end

      def exchange(command, patience)
        @calls.zip(Call.together(@calls) { |call| call.ask({ command: }, patience:) }).each do |call, answer|
          next take(call, answer, is_asked: command == :finish) unless answer.is_a?(Failure)

          warn("#{answer.message}, so its latest samples are lost")
          hang_up(call)
        end
      end

      def take(call, answer, is_asked: false)
        pid = call.process.pid
        @idle = answer[:has_begun] ? @idle - [call.process] : @idle | [call.process]
        @on_period.call(pid, answer[:attachment]) unless answer[:attachment].empty?
        warn("process #{pid}: #{answer[:warning]}") if answer[:warning]
        return unless answer[:is_last]

        warn("process #{pid} has ended, and its samples up to then are kept") unless is_asked
        hang_up(call)
      end

      def hang_up(call) = @calls.delete(call).close
    end
  end
end
