# frozen_string_literal: true

# Starts Rubies that restart the Collector after it has stopped for the exit: in a later hook, and in a finalizer.
# It is then running while the VM is torn down, which must not crash, hang or change the exit status.
require "rbconfig"
require_relative "../program"

SCRIPT = <<~RUBY
  def restart
    DatadogProfiling::Collector.stop
    print DatadogProfiling::Collector.start(interval_ms: 1, no_signals: ARGV[0] == "true"), " "
    100_000.times { |i| i.to_s }
  end

  KEPT = Array.new(20_000) { Object.new }
  ObjectSpace.define_finalizer(KEPT, proc { restart })
  at_exit { at_exit { restart } }
  Thread.new { sleep }
  exit 3
RUBY

repeat do
  %w[false true].each do |no_signals|
    output = IO.popen([RbConfig.ruby, "-e", SCRIPT, no_signals], &:read)
    status = Process.last_status
    abort "#{status}: #{output}" unless status.exitstatus == 3 && output == "true true "
  end
end

puts "ok"
