# frozen_string_literal: true

# Runs code whose method, class, file and thread names are not UTF-8, are huge or empty, and whose lines are odd.
# Reading and exporting such names must neither raise nor panic, nor alter the application's strings.
require_relative "../program"

NAMES = [
  "計算".encode("Shift_JIS"), "größe".encode("ISO-8859-1"), "метод".encode("KOI8-R"),
  "raw\xFF\xFE".b, "rocket🚀", "long" * 20_000
].freeze
FILES = [*NAMES.map { |name| name.dup << ".rb" }, "broken\xC3(.rb", "two\nlines;\"quoted\".rb", ""].freeze
LINES = [1, 0, -7, 2**30].freeze

def fingerprint = (NAMES + FILES).map { |text| [text.b, text.encoding] }

def build(name, file, line)
  klass = Object.const_set("K#{line.abs}_#{FILES.index(file)}_".encode(name.encoding) + name, Class.new)
  klass.class_eval("def #{name}() = Array.new(2_000) { |i| i.to_s }.size && __method__", file, line)
  klass.define_method("nul\0byte") { send(name) }
  klass.define_method("wide".encode("UTF-16LE")) { send("nul\0byte") }
  klass.define_method("") { send("wide".encode("UTF-16LE")) }
  [name, klass.new]
end

before = fingerprint
cases = FILES.product(LINES).zip(NAMES.cycle).map { |(file, line), name| build(name, file, line) }

# Binary output written in text mode is transcoded once this is set.
Encoding.default_internal = Encoding::UTF_8

repeat do
  cases.each do |name, object|
    Thread.current.name = name
    abort "wrong method ran" unless object.send("") == name.to_sym
  end
end

abort "a name was altered" unless fingerprint == before
puts "ok"
