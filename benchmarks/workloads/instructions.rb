# frozen_string_literal: true

# Counts the instructions of a process and of the threads that it starts later, with Linux's `perf_event_open`.
class Instructions
  CALL = { "x86_64-linux" => 298, "aarch64-linux" => 241 }[RUBY_PLATFORM[/\w+-linux/]]
  # A hardware event, the size of this description, instructions, and the flag that threads inherit it.
  EVENT = [0, 64, 1, 0, 0, 0, 2].pack("LLQ5x16").freeze

  # Nil where the machine has no such counter, as most virtual ones have not.
  def self.of(pid)
    new(IO.new(syscall(CALL, [EVENT].pack("P").unpack1("J"), pid, -1, -1, 0))) if CALL
  rescue SystemCallError, NotImplementedError
    nil
  end

  def initialize(counter)
    @counter = counter
  end

  def count = @counter.sysread(8).unpack1("Q")
end
