# frozen_string_literal: true

require_relative "../../promises/support/inner_suite"

# Runs a user's suite in the example's folder, and reads what it leaves.
module Suites
  include InnerSuite

  FIXTURES = File.expand_path("../fixtures", __dir__)
  BURN = "def burn(time) = (t = Process.clock_gettime(3) + time; 9999.times {} while Process.clock_gettime(3) < t)"
  # Records how long each part really took, as a loaded machine oversleeps.
  NAP = <<~RUBY.tr("\n", ";")
    def nap(part, seconds)
      start = Process.clock_gettime(1)
      sleep seconds
      File.write("naps", "\#{part}=\#{Process.clock_gettime(1) - start}\\n", mode: "a")
    end
  RUBY

  def stack(version) = RailsStacks.find(version) || skip(RailsStacks.missing(version))

  def copy_fixture(name) = scratch_file(name, File.read(File.join(FIXTURES, name)))

  # The source begins on line 2.
  def minitest(source, *arguments, whole: false, on: nil, env: {})
    first = %(require "minitest/autorun"; require "datadog_profiling/minitest"; #{BURN}; #{NAP})
    scratch_file("a_test.rb", "#{first}\n#{source}")
    env = { **on&.env.to_h, "DD_PROFILING_MINITEST_ENABLED" => whole, "MT_NO_PLUGINS" => 1, "MT_CPU" => 2, **env }
    run_command(on&.ruby || RbConfig.ruby, "a_test.rb", *arguments, env:, chdir: scratch, check: false)
  end

  def whole_rspec(source, env: {})
    scratch_file("a_spec.rb", %(require "datadog_profiling/rspec"; #{BURN}; #{NAP}\n#{source}))
    run_command(*RSPEC, "a_spec.rb", env: { "DD_PROFILING_RSPEC_ENABLED" => true, **env }, chdir: scratch, check: false)
  end

  # The report of each Minitest test that did not pass, by its name without `test_`.
  def reports(run)
    run.stdout.split(/^ +\d+\) \w+:\n/).drop(1).to_h { |report| [report[/#test_(?:\d{4}_)?([\w ]*\w)/, 1], report] }
  end

  def profiles(framework) = Dir["#{scratch}/tmp/profiles/#{framework}/*.pprof"].map { |path| Pprof.read(path) }

  # The total of a sample type for each value of the label `example`.
  def by_example(framework, type)
    samples = Pprof::Samples.new(profiles(framework).flat_map { |profile| profile.samples.to_a })
    samples.by_label("example", type).except(nil)
  end

  # The seconds of each row of the summary's first table. A factory's row keeps its indentation.
  def parts(run) = run.stderr.scan(/^ +(\d+\.\d+) s +[\d.]+%  (.*)$/).to_h { |seconds, name| [name, Float(seconds)] }

  def total(run) = Float(run.stderr[/^Where the time went: ([\d.]+) s/, 1])

  def naps
    File.read("#{scratch}/naps").scan(/(.*)=(.*)/).group_by(&:first).transform_values { |all| all.sum { Float(_1[1]) } }
  end
end
