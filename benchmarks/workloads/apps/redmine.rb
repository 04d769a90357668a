# frozen_string_literal: true

# Redmine 6, as bin/support/bench_redmine.sh unpacks it, with the data and the ten endpoints of the soak.
require "fileutils"
require "pathname"

REDMINE = ENV.fetch("REDMINE_ROOT")
SOAK = File.expand_path("../../../spec/soak/redmine", __dir__)

# The rest of its Gemfile is for other databases and for its tests.
File.write("Gemfile", "#{File.read("#{REDMINE}/Gemfile")[/.*?(?=^# Include database)/m]}gem 'sqlite3'\ngem 'puma'\n")
FileUtils.mkdir_p("config")
File.write("config/database.yml", "production: { adapter: sqlite3, database: #{Dir.pwd}/redmine.sqlite3, pool: 10 }")
ENV.update("BUNDLE_GEMFILE" => File.expand_path("Gemfile"), "SECRET_KEY_BASE" => "benchmark-only")
FileUtils.mkdir_p("log")

require "#{REDMINE}/lib/redmine/multi_tenancy"
Pathname.pwd.then { |here| Redmine.define_singleton_method(:root) { here } }
require "#{REDMINE}/config/environment"

Rails.logger.level = :warn
unless Project.table_exists?
  ActiveRecord::Migration.verbose = false
  ActiveRecord::MigrationContext.new("#{REDMINE}/db/migrate").migrate
  ActiveRecord::Base.descendants.each(&:reset_column_information)
  Redmine::DefaultData::Loader.load("en")
  require "#{SOAK}/seed"
end

module App
  PATHS = File.read("#{SOAK}/mix.lua").scan(%r{"(/[^"]*)"}).flatten.freeze
  TURNS = { boot: 60, warm: 4, timed: 6 }.freeze

  def self.requests(turn) = PATHS.each_slice(5).to_a[turn % 2].map { |path| "GET #{path}" }
end
