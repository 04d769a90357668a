# frozen_string_literal: true

require_relative "words"

module DatadogProfiling
  module CLI
    # A process, as /proc shows it. Nothing here sends it anything.
    class RunningProcess
      CONTROL_THREAD = "ddprof-control\n"
      FORKED_WITHOUT_EXEC = 0x40
      NOT_OURS = "does not have the gem on. It needs DD_PROFILING_ENABLED=true or DD_PROFILING_STANDBY_ENABLED=true, " \
                 "and DD_PROFILING_CONTROL_ENABLED must not be false"

      attr_reader :pid, :parent

      class << self
        def all
          raise Failure, "talking to a running process needs Linux" unless File.exist?("/proc/self/task")

          (Dir.children("/proc").grep(/\A\d+\z/).map(&:to_i).sort - [Process.pid]).filter_map { |pid| find(pid) }
        end

        # The process and the workers that it has forked, as far as they have the gem on.
        def family(pid, workers: true)
          everyone = all
          head = everyone.find { |process| process.pid == pid } or raise Failure, "there is no process #{pid}"
          ours = [head, *(head.descendants(everyone.group_by(&:parent)) if workers)].select(&:ours?)
          ours.empty? ? raise(Failure, "process #{pid} (#{head.name}) #{NOT_OURS}") : ours
        end

        private

        def find(pid)
          name, _, rest = File.binread("/proc/#{pid}/stat").partition("(").last.rpartition(") ")
          new(pid, name, rest.split) unless rest.empty? || rest.start_with?("Z")
        rescue SystemCallError
          nil
        end
      end

      def initialize(pid, name, fields)
        @pid = pid
        @name = name
        @state = fields[0]
        @parent = fields[1].to_i
        @forked = fields[6].to_i.anybits?(FORKED_WITHOUT_EXEC)
      end

      def name = Words.printable(@name)

      def ours? = !control_thread.nil?

      def stopped? = %w[T t].include?(@state)

      # The kernel's number for the thread that answers.
      def control_thread
        Dir.children("/proc/#{pid}/task").map(&:to_i).sort.find { |id| read("task/#{id}/comm") == CONTROL_THREAD }
      rescue SystemCallError
        nil
      end

      def title = Words.printable(read("cmdline").to_s.tr("\0", " ")).strip

      def resident_bytes = read("status").to_s[/^VmRSS:\s*(\d+)/, 1]&.then { |kilobytes| kilobytes.to_i * 1024 }

      # A daemon was forked too, but its parent is another program.
      def worker? = @forked && link(pid, "exe") == link(parent, "exe")

      def descendants(by_parent)
        by_parent.fetch(pid, []).select(&:worker?).flat_map { |worker| [worker, *worker.descendants(by_parent)] }
      end

      # From there it cannot reach a socket of this process.
      def in_another_network? = ![nil, link(Process.pid, "ns/net")].include?(link(pid, "ns/net"))

      private

      def read(name)
        File.binread("/proc/#{pid}/#{name}")
      rescue SystemCallError
        nil
      end

      def link(pid, name)
        File.readlink("/proc/#{pid}/#{name}")
      rescue SystemCallError
        nil
      end
    end
  end
end
