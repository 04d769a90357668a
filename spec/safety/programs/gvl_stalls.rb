# frozen_string_literal: true

# Blocks with the GVL in freshly compiled code, in threads and fibers, and frees and moves that code right afterwards.
# The frames are copied from another thread while the call may return at any moment. No call may be interrupted.
require "fiddle"
require_relative "../program"

USLEEP = Fiddle::Function.new(Fiddle::Handle::DEFAULT["usleep"], [Fiddle::TYPE_INT], Fiddle::TYPE_INT, need_gvl: true)

def stall(microseconds) = USLEEP.call(microseconds).zero? || abort("a call was interrupted")

def in_fresh_code(depth, &)
  klass = Class.new
  klass.class_eval("def run(n, &block) = n.zero? ? block.call : [n].each { run(n - 1, &block) }", __FILE__, __LINE__)
  klass.new.run(depth, &)
end

stall(60_000)
Array.new(2) do
  Thread.new do
    repeat do
      in_fresh_code(rand(300)) { 20.times { stall(rand(50..600)) } }
      Enumerator.new { |out| out << in_fresh_code(5) { stall(rand(5_000)) } }.next
      rand(8).zero? ? GC.compact : GC.start(full_mark: false)
      Thread.pass
    end
  end
end.each(&:join)

puts "ok"
