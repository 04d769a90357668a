# frozen_string_literal: true

require "digest"
require "fileutils"
require "json"

module DatadogProfiling
  module RSpec
    # The profiles of one run of a suite, which several processes may share. Those of earlier runs are removed.
    class RunFolder
      OURS = /\A\.?rspec-(\h{12})[-.]/

      # Workers that a runner started have it as their parent, and workers that are forked inherit this.
      def self.run_id
        leader = ENV.key?("TEST_ENV_NUMBER") ? Process.ppid : Process.pid
        Digest::SHA256.hexdigest(ENV.fetch("PARALLEL_PID_FILE") { "#{leader} #{start_of(leader)}" })[0, 12]
      end

      # In a container, every run may have the same process IDs.
      def self.start_of(pid)
        File.binread("/proc/#{pid}/stat").rpartition(")").last.split[19]
      rescue SystemCallError
        nil
      end
      private_class_method :start_of

      attr_reader :path

      def initialize(path, run_id)
        @path = path
        @run_id = run_id
        @count = 0
        FileUtils.mkdir_p(path)
        stale = Dir.children(path).reject { |name| [nil, run_id].include?(name.b[OURS, 1]) }
        FileUtils.rm_f(stale.map { |name| File.join(path, name) })
      end

      # `facts` are kept beside the profile.
      def add(profile, **facts)
        name = "rspec-#{@run_id}-#{Process.pid}-#{@count += 1}.pprof"
        profile.write(File.join(path, name))
        locked_index { |index| index.puts JSON.generate({ name:, **facts }) }
      end

      # Yields the facts and the :path of every profile so far. No other process adds one meanwhile.
      def with_entries
        locked_index do |index|
          entries = index.tap(&:rewind).map { |line| JSON.parse(line, symbolize_names: true) }
          yield entries.map { |entry| entry.merge(path: File.join(path, entry[:name])) }
        end
      end

      private

      def locked_index
        File.open(File.join(path, ".rspec-#{@run_id}.jsonl"), "a+", encoding: Encoding::UTF_8) do |index|
          index.flock(File::LOCK_EX)
          yield index
        end
      end
    end
  end
end
