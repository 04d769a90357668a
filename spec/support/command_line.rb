# frozen_string_literal: true

require_relative "ruby_process"

# Runs `datadog-profiling` in the example's folder.
module CommandLine
  ARGV = [RbConfig.ruby, File.join(RubyProcess::ROOT, "exe/datadog-profiling")].freeze
  FIXTURES = File.join(RubyProcess::ROOT, "spec/fixtures")

  def cli(*arguments, **options) = run_command(*ARGV, *arguments, chdir: scratch, **options)

  def cli_json(*arguments) = JSON.parse(cli(*arguments, "--json").stdout, symbolize_names: true)

  # The exit code and standard error of a run that may fail.
  def outcome(*arguments) = cli(*arguments, check: false).then { |run| [run.status.exitstatus, run.stderr] }

  def fixture(name) = File.join(FIXTURES, name)
end
