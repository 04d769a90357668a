# frozen_string_literal: true

require "etc"

module DatadogProfiling
  module Testing
    # When a process began, where the system tells.
    module ProcessStart
      # Linux's CLOCK_BOOTTIME, which some builds of Ruby have no name for.
      BOOTTIME = 7

      # In ticks since the machine started. A sandbox may give 0 for every process.
      def self.ticks(pid)
        File.binread("/proc/#{pid}/stat").rpartition(")").last.split[19].to_i.nonzero?
      rescue SystemCallError
        nil
      end

      # That of this process, by Native.wall_clock.
      def self.moment
        start = ticks("self") or return
        since_boot = start * (10**9) / Etc.sysconf(Etc::SC_CLK_TCK)
        Native.wall_clock - (Process.clock_gettime(BOOTTIME, :nanosecond) - since_boot)
      end
    end
  end
end
