# frozen_string_literal: true

# Runs a suite of short examples to its end, with its summary and report. Gives the CPU seconds of the whole process.
require "tmpdir"
require_relative "contenders"

FRAMEWORK, WORK = ARGV
EXAMPLES = QUICK ? 20 : 2000

# Each example takes about 2 ms. With its transactions, one of the second kind makes ten queries.
BODIES = {
  "compute" => <<~RUBY,
    def prepare = @prices = Array.new(100) { |at| at * 7 }
    def work(number) = Array.new(60) { @prices.map { |price| (price + number).to_s }.sort.join(",") }.uniq.size
  RUBY
  "query" => <<~RUBY
    require "logger"
    require "active_record"
    ActiveRecord::Base.establish_connection(adapter: "sqlite3", database: ":memory:")
    ActiveRecord::Base.connection.create_table(:users) { |table| table.string :name }
    class User < ActiveRecord::Base; end
    def prepare = User.delete_all
    def work(number)
      user = User.create!(name: "user \#{number}")
      user.update!(name: "renamed")
      User.where(name: "renamed").order(:id).to_a
      user.reload
      User.count
    end
  RUBY
}.freeze

SUITES = {
  "rspec" => <<~RUBY,
    require "rspec/autorun"
    require "datadog_profiling/rspec" if ENV["DD_PROFILING_RSPEC_ENABLED"]
    #{EXAMPLES / 20}.times do |group|
      RSpec.describe "Group \#{group}" do
        before { prepare }
        20.times { |number| it("works \#{number}") { expect(work(number)).to eq(1) } }
      end
    end
  RUBY
  "minitest" => <<~RUBY
    require "minitest/autorun"
    require "datadog_profiling/minitest" if ENV["DD_PROFILING_MINITEST_ENABLED"]
    #{EXAMPLES / 20}.times do |group|
      describe "Group \#{group}" do
        before { prepare }
        20.times { |number| it("works \#{number}") { assert_equal 1, work(number) } }
      end
    end
  RUBY
}.freeze

CORE = File.read("/proc/self/status")[/^Cpus_allowed_list:\s*(\d+)/, 1]

def children_cpu = Process.times.then { |times| times.cutime + times.cstime }

def start(folder, env)
  jit = "--yjit" if RUBY_DESCRIPTION.include?("+YJIT")
  command = ["taskset", "--cpu-list", CORE, RbConfig.ruby, *jit, "suite.rb"]
  IO.popen({ "MT_NO_PLUGINS" => "1", **env }, command, chdir: folder, err: %i[child out])
end

def finish(suite, is_profiled)
  before = children_cpu
  output = suite.read.tap { suite.close }
  abort output unless Process.last_status.success? && output.include?("Report: ") == is_profiled
  children_cpu - before
end

# The two runs of a round take turns on one core, so a change in the machine's speed reaches both.
Dir.mktmpdir do |folder|
  rounds = Array.new(ROUNDS) do |round|
    # A few more live objects can tip a small heap into many more collections, so each round has another size.
    ballast = "BALLAST = Array.new(#{round * 25_000}) { Object.new }\n"
    File.write("#{folder}/suite.rb", ballast + BODIES.fetch(WORK) + SUITES.fetch(FRAMEWORK))
    suites = [{}, { "DD_PROFILING_#{FRAMEWORK.upcase}_ENABLED" => "true" }].map { |env| start(folder, env) }
    suites.zip([false, true]).map { |suite, is_profiled| finish(suite, is_profiled) }
  end
  report(**%i[none ours].zip(rounds.transpose).to_h)
end
