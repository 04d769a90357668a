# frozen_string_literal: true

require "digest"
require "fileutils"
require "json"
require_relative "process_start"

module DatadogProfiling
  module Testing
    # The profiles of one run of a suite, which several processes may share, and an index with an entry for each.
    class RunFolder
      # Workers that a runner started have it as their parent, and workers that are forked inherit this.
      def self.run_id
        leader = ENV.key?("TEST_ENV_NUMBER") ? Process.ppid : Process.pid
        # In a container, every run may have the same process IDs.
        Digest::SHA256.hexdigest(ENV.fetch("PARALLEL_PID_FILE") { "#{leader} #{ProcessStart.ticks(leader)}" })[0, 12]
      end

      attr_reader :path

      # The names of its files begin with that of the `framework`.
      def initialize(path, framework, run_id)
        @path = path
        @ours = /\A\.?#{framework}-(\h{12})[-.]/
        @run_id = run_id
        @prefix = "#{framework}-#{run_id}"
        @index = File.join(path, ".#{@prefix}.jsonl")
      end

      # `facts` are kept beside the profile, which may be nil. The first entry of a run removes the earlier runs.
      def add(profile, **facts)
        remove_earlier_runs unless File.exist?(@index)
        name = profile && "#{@prefix}-#{Process.pid}-#{Native.wall_clock}.pprof"
        profile&.write(File.join(path, name))
        # It is one write at the end, so it needs no lock and works in a trap handler.
        File.write(@index, "#{JSON.generate({ name:, pid: Process.pid, parent: Process.ppid, **facts })}\n", mode: "ab")
      end

      # Yields the entries so far, if there are any. No other process is in its block meanwhile.
      def with_entries
        return unless File.exist?(@index)

        File.open(@index, encoding: Encoding::UTF_8) do |index|
          index.flock(File::LOCK_EX)
          whole = index.select { |line| line.end_with?("\n") }
          yield whole.map { |line| JSON.parse(line, symbolize_names: true) }
        end
      end

      private

      def remove_earlier_runs
        FileUtils.mkdir_p(path)
        stale = Dir.children(path).reject { |name| [nil, @run_id].include?(name.b[@ours, 1]) }
        FileUtils.rm_f(stale.map { |name| File.join(path, name) })
      end
    end
  end
end
