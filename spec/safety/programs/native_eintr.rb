# frozen_string_literal: true

# Calls poll and usleep through Fiddle with no retry, as careless C libraries do, beside a busy thread.
# SA_RESTART does not restart these calls, so a thread that has released the GVL must not be signalled.
require_relative "../program"

begin
  require "fiddle"
rescue LoadError
  exit 77
end

def libc(name, *arguments) = Fiddle::Function.new(Fiddle::Handle::DEFAULT[name], arguments, Fiddle::TYPE_INT)

POLL = libc("poll", Fiddle::TYPE_VOIDP, Fiddle::TYPE_LONG, Fiddle::TYPE_INT)
USLEEP = libc("usleep", Fiddle::TYPE_INT)

# Alternates short bursts of Ruby with blocking calls, so that a signal sent late lands in a call.
def block_repeatedly
  results = []
  while now < DEADLINE
    500.times { |i| i.to_s }
    results << POLL.call(nil, 0, 2)
    500.times { |i| i.to_s }
    results << USLEEP.call(500)
  end
  results
end

busy = Thread.new do
  while now < DEADLINE
    2_000.times { |i| i.to_s }
    Thread.pass
  end
end
worker = Thread.new { block_repeatedly }
results = block_repeatedly + worker.value
busy.join

interrupted = results.count(&:negative?)
abort "#{interrupted} of #{results.size} calls were interrupted" if interrupted.positive?
puts "ok"
