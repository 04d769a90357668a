# frozen_string_literal: true

require "shellwords"

# Runs many commands of `datadog-profiling`, each in a fork of one Ruby, which saves starting Ruby for each.
module CommandBatch
  Result = Struct.new(:exit_code, :stdout, :stderr) do
    def json = JSON.parse(stdout, symbolize_names: true)
  end

  RUNNER = <<~'RUBY'
    require "json"
    require "optparse"
    executable, logs, commands = ARGV
    codes = JSON.parse(commands).each_with_index.map do |arguments, index|
      pid = fork do
        $stdout.reopen("#{logs}/#{index}.out", "w")
        $stderr.reopen("#{logs}/#{index}.err", "w")
        ARGV.replace(arguments)
        load executable
      end
      Process.wait2(pid).last.exitstatus
    end
    puts JSON.generate(codes)
  RUBY

  # Each line holds the arguments of one command, quoted as for a shell. Returns a Result for each.
  def commands(*lines, chdir: scratch)
    logs = Scratch.directory
    args = [CommandLine::ARGV.last, logs, JSON.generate(lines.map(&:shellsplit), ascii_only: true)]
    run_ruby(RUNNER, args:, chdir:).json.each_with_index.map do |code, index|
      Result.new(code, *%w[out err].map { |stream| File.read("#{logs}/#{index}.#{stream}", encoding: "UTF-8") })
    end
  end
end
