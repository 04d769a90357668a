# frozen_string_literal: true

# Starts other programs in each way, from several threads, while profiles are being written.
# They must get the same signal mask, ignored signals and descriptors as those of a Ruby that is not profiled.
require "rbconfig"
require_relative "../program"

exit 77 unless File.exist?("/proc/self/status")

REPORTS = [%w[grep -E ^Sig(Blk|Ign) /proc/self/status], %w[ls /proc/self/fd]].freeze

def by_spawn = REPORTS.map { |command| IO.popen(command, &:read) }.join
def by_exec = REPORTS.map { |command| IO.popen("-") { |child| child ? child.read : exec(*command) } }.join
def inheritance = [by_spawn, by_exec, Thread.new { by_spawn }.value].join

if ARGV == ["plain"]
  print inheritance
  exit
end

expected = IO.popen([{ "DD_PROFILING_ENABLED" => "false" }, RbConfig.ruby, __FILE__, "plain"], &:read)
abort "nothing to compare with" unless expected.scan("SigBlk").size == 3
Thread.new { DatadogProfiling::Collector.flush && sleep(0.03) while now < DEADLINE }

repeat do
  burn(0.01)
  actual = inheritance
  abort "inherited:\n#{actual}\nexpected:\n#{expected}" unless actual == expected
end

puts "ok"
