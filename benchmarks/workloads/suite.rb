# frozen_string_literal: true

# Runs a suite of short examples to its end, with its summary and report. Gives the CPU seconds of the whole process.
require "tmpdir"
require_relative "contenders"

FRAMEWORK, WORK = ARGV
EXAMPLES = QUICK ? 20 : 2000

# Each example takes about 2 ms. Those with queries make ten each, from as many lines.
BODIES = {
  "computing" => <<~RUBY,
    def prepare = @prices = Array.new(100) { |at| at * 7 }
    def work(number) = Array.new(60) { @prices.map { |price| (price + number).to_s }.sort.join(",") }.uniq.size
  RUBY
  "queries" => <<~RUBY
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

def children_cpu = Process.times.then { |times| times.cutime + times.cstime }

def cost(folder, env)
  before = children_cpu
  output = IO.popen({ "MT_NO_PLUGINS" => "1", **env }, [RbConfig.ruby, "suite.rb"], chdir: folder, err: %i[child out], &:read)
  abort output unless Process.last_status.success? && output.include?("Report: ") != env.empty?
  children_cpu - before
end

Dir.mktmpdir do |folder|
  File.write("#{folder}/suite.rb", BODIES.fetch(WORK) + SUITES.fetch(FRAMEWORK))
  profiled = ->(&work) { work.call({ "DD_PROFILING_#{FRAMEWORK.upcase}_ENABLED" => "true" }) }
  report(**alternate({ ours: profiled }) { |env = {}| cost(folder, env) })
end
