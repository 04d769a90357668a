# frozen_string_literal: true

# Searches a heap of rows, each an Array with a String and an Object. Gives the pause, the length and the extra memory.
require_relative "contenders"

OBJECTS = QUICK ? 10_000 : Integer(ARGV.shift)

def kilobytes(file, key) = File.read("/proc/#{file}")[/^#{key}:\s*(\d+)/, 1].to_i

# What the search has allocated, and the pages that either process has copied by writing to them.
def extra_megabytes
  search = Dir["/proc/self/task/*/children"].flat_map { File.read(_1).split }.first or return 0
  own = kilobytes("#{search}/status", "RssAnon") - kilobytes("self/status", "RssAnon")
  # While it lives, it has nearly all that its parent has.
  own > -10_000 ? (own + kilobytes("self/smaps_rollup", "Private_Dirty")) / 1024.0 : 0
rescue Errno::ENOENT, Errno::ESRCH
  0
end

def search
  most = 0
  watcher = Thread.new { loop { (most = [most, extra_megabytes].max) && sleep(0.02) } }
  seconds = wall_of { DatadogProfiling.const_get(:Native).settle(120.0) or abort "the search did not end" } / 1e9
  watcher.kill.join
  [Collector.stats[:retainer_pause_us] / 1000.0, seconds, most]
end

rounds = ours(full_rate: false, retainers: true, upload_period: "1h", shutdown_timeout: 120).call do
  Thread.current[:rows] = Array.new(OBJECTS / 3) { [+"row", Object.new] }
  Array.new(ROUNDS) { GC.start || search }
end
report(rounds:, rss: kilobytes("self/status", "VmRSS") / 1024.0)
