# frozen_string_literal: true

# Starts Rubies that deadlock on purpose and then look for threads that they did not start.
# Ruby must still detect each deadlock, which a profiler's own Ruby-level thread would prevent.
require "rbconfig"
require_relative "../program"

# One deadlock per process: Ruby does not reliably notice a second one.
SCRIPT = <<~'RUBY'
  begin
    100_000.times { |i| i.to_s }
    Queue.new.pop
  rescue Exception => error
    raise unless error.message.include?("No live threads left")
  end
  abort "foreign threads: #{Thread.list - [Thread.main]}" unless Thread.list == [Thread.main]
RUBY

repeat do
  status = status_of(spawn(RbConfig.ruby, "-e", SCRIPT), "the deadlock went undetected: the child")
  abort "child failed: #{status}" unless status.success?
end

puts "ok"
