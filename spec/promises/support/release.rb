# frozen_string_literal: true

require "json"

# What one release stored and answered. Its folder is never recorded again: the next release adds its own.
class Release
  FOLDER = File.expand_path("../../fixtures/releases", __dir__)

  def self.all = Dir.children(FOLDER).sort.map { |name| new(name) }

  attr_reader :name

  def initialize(name) = @name = name

  def path(*parts) = File.join(FOLDER, name, *parts)

  def read(file) = File.read(path(file), encoding: "UTF-8")

  def json(file) = JSON.parse(read(file), symbolize_names: true)

  def answers = read("answers.jsonl").lines.map { |line| JSON.parse(line, symbolize_names: true) }

  def profile_paths = Dir.glob("**/*.pprof", base: path("profiles")).map { |file| path("profiles", file) }
end
