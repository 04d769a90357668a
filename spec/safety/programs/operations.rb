# frozen_string_literal: true

# Operations and loads in threads, in fibers and in a trap handler, cut short by interrupts, with ever new names and
# code, while the heap is compacted. Each must return its own value.
require "tmpdir"
require_relative "../program"

class Cut < StandardError; end

def operation(name, &) = DatadogProfiling.operation(:query, name, &)

def nested(depth, &) = depth.zero? ? yield : operation("SELECT #{depth} FROM t#{rand(5_000)}") { nested(depth - 1, &) }

def work(file)
  abort "a value was lost" unless nested(rand(30)) { load(file) && :value } == :value
  Enumerator.new { |out| operation("\xff'é".b) { out << 1 } }.next
end

def work_until_the_deadline(file)
  repeat do
    Thread.handle_interrupt(Cut => :immediate) { work(file) }
  rescue Cut
    nil
  end
end

Dir.mktmpdir do |folder|
  File.write(file = "#{folder}/loaded.rb", "operation('SELECT 1') { Thread.pass }")
  trap("USR1") { operation("SELECT 2") { nil } }
  threads = Thread.handle_interrupt(Cut => :never) { Array.new(3) { Thread.new { work_until_the_deadline(file) } } }
  threads.each { |thread| thread.report_on_exception = false }
  repeat do
    threads.sample.raise(Cut)
    Process.kill("USR1", Process.pid)
    rand(20).zero? ? GC.compact : nested(1_100) { sleep 0.001 }
  end
  threads.each(&:join)
end

puts "ok"
