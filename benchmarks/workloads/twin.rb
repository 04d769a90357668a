# frozen_string_literal: true

require "etc"
require "json"
require "socket"
require_relative "instructions"

# A forked copy of this process that answers questions, and is stopped between its turns. Twins start from one state, so
# they collect garbage alike, and each keeps its profiler and its caches from one turn to the next.
class Twin
  LAST_CORE = Etc.nprocessors - 1

  # Twins share the last core, and whoever asks them has the first.
  def self.pin(core) = system("taskset", "-pc", core.to_s, Process.pid.to_s, out: File::NULL)

  # The block answers in the copy, under that contender.
  def initialize(contender, &answer)
    @socket, theirs = UNIXSocket.pair
    @pid = fork do
      @socket.close
      Twin.pin(LAST_CORE)
      contender.call { serve(theirs, &answer) }
      exit!(0)
    end
    theirs.close
    @instructions = Instructions.of(@pid)
    ask(:ready)
    pause
  end

  def ask(*question)
    @socket.puts(JSON.generate(question))
    JSON.parse(@socket.gets || abort("a twin has died"))
  end

  def turn
    Process.kill(:CONT, @pid)
    yield.tap { pause }
  end

  # Of all its threads. Linux makes the number of a process's CPU clock from its ID.
  def used = { cpu: Process.clock_gettime((~@pid << 3) | 2, :nanosecond), instructions: @instructions&.count }.compact

  def finish
    Process.kill(:CONT, @pid)
    @socket.puts("null")
    Process.wait2(@pid).last.success? or abort "a twin has failed"
  end

  private

  def serve(socket)
    while (question = JSON.parse(socket.gets || "null"))
      socket.puts(JSON.generate(question == ["ready"] || yield(*question)))
    end
  end

  def pause = Process.kill(:STOP, @pid) && Process.wait(@pid, Process::WUNTRACED)
end
