# frozen_string_literal: true

# Wraps the core methods that the profiler also wraps, with alias_method and with prepend, as libraries do.
# Each wrapper must run once for each call. An alias of a prepended method would call itself for ever.
require_relative "../program"

Warning[:experimental] = false
CALLS = Hash.new(0)

def chain(owner, name)
  owner.alias_method(:"unchained_#{name}", name)
  owner.define_method(name) do |*arguments, &block|
    CALLS[name] += 1
    send(:"unchained_#{name}", *arguments, &block)
  end
end

def calls(name)
  CALLS.clear
  yield
  abort "the wrapper of #{name} ran #{CALLS[name]} times" unless CALLS[name] == 1
end

[Signal.singleton_class, Kernel.singleton_class, Kernel].each { |owner| chain(owner, :trap) }
chain(Thread, :name=)
chain(Process.singleton_class, :daemon)
chain(Process.singleton_class, :_fork)

repeat do
  DatadogProfiling::Collector.stop
  DatadogProfiling::Collector.start
  [Signal, Kernel, self].each { |receiver| calls(:trap) { receiver.send(:trap, :USR1, "DEFAULT") } }
  calls(:name=) { Thread.current.name = "renamed" }
  calls(:_fork) { abort "a child failed" unless status_of(fork { exit! 0 }).success? }
  output = IO.popen("-") { |child| child ? child.read : calls(:daemon) { Process.daemon(true, true) } || print("once") }
  abort "the daemon failed" unless output == "once"
end

puts "ok"
