# frozen_string_literal: true

# Starts Rubies that end in each possible way while threads are busy and hooks and finalizers are pending.
# Each must end promptly with its own status and output, and without a crash during VM teardown.
require "rbconfig"
require_relative "../program"

PRELUDE = <<~RUBY
  $stdout.sync = true
  KEPT = Object.new
  ObjectSpace.define_finalizer(KEPT, proc { 20_000.times { |i| i.to_s }; print "finalizer" })
  at_exit { 20_000.times { |i| i.to_s }; print "hook " }
  Thread.new { loop { 1_000.times { |i| i.to_s }; Thread.pass } }
  Thread.new { sleep }
  sleep 0.02
RUBY

CLEAN = "hook finalizer"
ENDINGS = {
  "nil" => [0, CLEAN],
  "exit 3" => [3, CLEAN],
  "exit! 4" => [4, ""],
  "abort" => [1, CLEAN],
  "$stderr.reopen(File::NULL); raise 'uncaught'" => [1, CLEAN],
  "at_exit { exit 5 }" => [5, CLEAN],
  "trap(:TERM) { exit 6 }; Process.kill(:TERM, $$); sleep" => [6, CLEAN],
  "Process.kill(:TERM, $$); sleep" => ["TERM", CLEAN]
}.freeze

def run(code)
  IO.pipe do |reader, writer|
    pid = spawn(RbConfig.ruby, "-e", PRELUDE + code, out: writer)
    writer.close
    status = status_of(pid, code)
    [status.exitstatus || Signal.signame(status.termsig), reader.read]
  end
end

repeat do
  ENDINGS.each do |code, expected|
    actual = run(code)
    abort "#{code}: expected #{expected}, got #{actual}" unless actual == expected
  end
end

puts "ok"
