# frozen_string_literal: true

# Has the heap searched again and again, amid compaction and other threads. The application must not notice the process
# that does it: no signal, no child to wait for, no descriptor held open, and none of its code run twice.
require_relative "../program"

signals = 0
trap("CHLD") { signals += 1 }
reader, writer = IO.pipe
Object.autoload(:NeverLoaded, "/no/such/file")
PID = Process.pid
TracePoint.trace(:raise, :call) { writer.write("!") if Process.pid != PID }

Link = Struct.new(:text, :rest)
KEPT = {} # rubocop:disable Style/MutableConstant
busy = Thread.new do
  repeat do
    Thread.current[:list] = (1..3_000).reduce(nil) { |rest, _| Link.new("x" * 700, rest) }
    KEPT[rand(50)] = Class.new { define_method(:call) { KEPT } }.new
    GC.compact if GC.respond_to?(:compact) && rand < 0.1
  end
end

repeat do
  DatadogProfiling.profile(retainers: true) { KEPT[:rows] = Array.new(200) { "y" * 5_000 } }
  begin
    abort "a search was waited for" if Process.wait(-1, Process::WNOHANG)
  rescue Errno::ECHILD
    nil
  end
end
busy.join
writer.close

abort "the application's code ran in a search" unless reader.read.empty?
abort "#{signals} signals came from searches" unless signals.zero?
abort "an autoload was set off" unless Object.autoload?(:NeverLoaded)
puts "ok"
