# frozen_string_literal: true

# Runs many threads that compute, sleep and use pipes under the M:N scheduler of Ruby 3.3 and later.
# Ruby threads then share and change native threads; each must keep its own state and get the right answer.
require "rbconfig"
require_relative "../program"

exit 77 if (RUBY_VERSION.split(".").map(&:to_i) <=> [3, 3]).negative?

if ARGV.empty?
  system({ "RUBY_MN_THREADS" => "1" }, RbConfig.ruby, __FILE__, "child")
  exit 77 if $?.exitstatus == 77
  abort "child failed: #{$?}" unless $?.success?
  puts "ok"
  exit
end

exit 77 unless RUBY_DESCRIPTION.include?("+MN")

def round_trip(id)
  Thread.current[:id] = id
  IO.pipe do |reader, writer|
    echo = Thread.new { reader.gets }
    sleep 0.001
    writer.puts Array.new(1_000) { id.to_s }.last
    Integer(echo.value) == id && Thread.current[:id] == id
  end
end

repeat do
  threads = Array.new(30) { |id| Thread.new { round_trip(id) } }
  abort "a thread saw another's state" unless threads.all?(&:value)
end

if RUBY_VERSION.start_with?("4.0.")
  puts "the threads were unharmed, but the exit is left out: Ruby 4.0.6 often crashes in it, unprofiled too"
  $stdout.flush
  exit! 77
end
