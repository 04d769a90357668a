# frozen_string_literal: true

# Starts busy Rubies that replace themselves with a shell through each spelling of exec, or fail to.
# No timer or pending signal may outlive exec and kill the shell, and a failed exec must be survivable.
require "rbconfig"
require_relative "../program"

SHELL_LOOP = "i=0; while [ $i -lt 10000 ]; do i=$((i + 1)); done; echo survived"

def script(spelling) = <<~RUBY
  begin
    #{spelling}("/nonexistent/program")
  rescue Errno::ENOENT
    100_000.times { |i| i.to_s }
  end
  #{spelling}("/bin/sh", "-c", #{SHELL_LOOP.dump})
RUBY

repeat do
  %w[exec Kernel.exec Process.exec].each do |spelling|
    output = IO.popen([RbConfig.ruby, "-e", script(spelling)], &:read)
    abort "#{spelling}: #{$?}" unless $?.success? && output == "survived\n"
  end
end

puts "ok"
