# frozen_string_literal: true

# Children close every descriptor and open files of their own under the same numbers, as daemons do.
# The profiler must neither write to those files nor close them.
require "tmpdir"
require_relative "../program"

def close_descriptors
  ObjectSpace.each_object(IO) { |io| io.close unless io.closed? || io.fileno < 3 }
  (3..255).each do |number|
    IO.for_fd(number).close
  rescue ArgumentError, Errno::EBADF
    next # reserved by Ruby, or not open
  end
end

def files_intact?(folder)
  files = Array.new(30) { |number| File.open("#{folder}/#{number}", "w+") }
  burn(0.02)
  abort "no profile after the descriptors were closed" unless DatadogProfiling::Collector.flush
  files.all? { |file| file.syswrite("mine") && File.read(file.path) == "mine" }
end

Dir.mktmpdir do |folder|
  repeat do
    child = fork do
      burn(0.02)
      close_descriptors
      exit files_intact?(folder)
    end
    abort "a file was harmed" unless status_of(child).success?
  end
end

puts "ok"
