# frozen_string_literal: true

# Profiles the application with planted faults. The profiles of a scenario go to FOLDER/SCENARIO, and what the driver
# measured goes to FOLDER/SCENARIO.json.

require "optparse"
require_relative "../support/postgres"
require_relative "../support/rails_stacks"
require_relative "support/trial"

known = PlantedFaults::Trial::SCENARIOS.keys
options = { rails: "6.1", lib: RubyProcess::LIB }
parser = OptionParser.new("Usage: ruby spec/findings/run.rb [OPTIONS] FOLDER [#{known.join("] [")}]")
parser.on("--rails VERSION", RailsStacks::VERSIONS, "#{RailsStacks::VERSIONS.join(", ")}. The default is 6.1.")
parser.on("--postgres", "Use PostgreSQL in place of SQLite")
parser.on("--lib FOLDER", "Load the gem from this folder")
folder, *scenarios = parser.parse(ARGV, into: options)
abort parser.help unless folder && (scenarios - known).empty?

outputs = (scenarios.empty? ? known : scenarios).to_h { [_1, File.expand_path(_1, folder)] }
stack = RailsStacks.find(options[:rails]) or abort RailsStacks.missing(options[:rails])

begin
  trial = PlantedFaults::Trial.new(stack, database_url: (Postgres.database if options[:postgres]),
                                          lib: File.expand_path(options[:lib]))
  outputs.each do |scenario, output_dir|
    # The profiles of an earlier run would be added to this one's.
    FileUtils.rm(Dir.glob("**/*.pprof", base: output_dir).map { File.join(output_dir, _1) })
    run = trial.play(scenario, output_dir:)
    File.write("#{output_dir}.json", run.stdout.lines.last)
    $stderr.print run.stderr
    puts output_dir
  end
ensure
  RubyProcess.stop_all
  Scratch.remove_all
end
