# frozen_string_literal: true

# Forks in a loop; each child at once uses the resolver, time zones, the environment, dlopen and malloc.
# The parent holds none of those locks, so a child that hangs inherited one from a profiler's thread.
require "socket"
require_relative "../program"

exit 77 unless Process.respond_to?(:fork)
# The name must come from the hosts file, so that no query leaves the machine.
exit 77 unless File.exist?("/etc/hosts") && File.read("/etc/hosts").match?(/^127\.0\.0\.1\s.*\blocalhost\b/)

def libc_works?
  ENV["TZ"] = "XYZ-3"
  require "etc"
  require "stringio"

  Addrinfo.getaddrinfo("localhost", nil, :INET, :STREAM).all?(&:ipv4_loopback?) &&
    Time.at(0).hour == 3 &&
    Array.new(50) { |i| "x" * (i * 4096) }.sum(&:size) == 1225 * 4096
end

repeat do
  status = status_of(fork { exit!(libc_works?) })
  abort "child failed: #{status}" unless status.success?
end

puts "ok"
