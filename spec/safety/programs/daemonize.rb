# frozen_string_literal: true

# Children call Process.daemon, which forks without going through Process._fork, then work and exit.
# Each daemon must report the right answer and then end, which closes its end of the pipe.
require "timeout"
require_relative "../program"

exit 77 unless Process.respond_to?(:daemon)

def work = Array.new(50_000) { |i| i.to_s }.sum(&:size)
EXPECTED = work

repeat do
  reader, writer = IO.pipe
  launcher = fork do
    reader.close
    work
    Process.daemon(true, true)
    writer.puts Process.pid
    writer.puts Thread.new { work }.value
    writer.autoclose = false # only the end of the process closes the pipe
  end
  writer.close

  running = launcher
  begin
    Timeout.timeout(HUNG) do
      abort "launcher failed" unless Process.wait2(launcher).last.success?
      running = nil
      running = Integer(reader.gets || abort("daemon died while starting"))
      abort "daemon gave a wrong answer" unless reader.read == "#{EXPECTED}\n"
    end
  rescue Timeout::Error
    Process.kill(:KILL, running) if running
    abort "daemon hung"
  end
  reader.close
end

puts "ok"
