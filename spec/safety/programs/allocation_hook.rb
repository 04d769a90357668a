# frozen_string_literal: true

# Allocates every kind of object, including VM-internal ones and classes whose name and hash methods are traps.
# A hook must not call Ruby methods, disturb $! or $~, or trip on a half-built object, even under GC.stress.
require_relative "../program"

TRAPS_SPRUNG = [] # rubocop:disable Style/MutableConstant

module Traps
  %i[name to_s inspect hash class].each do |name|
    define_method(name) do
      TRAPS_SPRUNG << name
      raise "#{name} was called"
    end
  end
end

class Trapped
  include Traps
  extend Traps
  def self.build = new
end

Point = Struct.new(:x, :y)

def allocate_everything(n) # rubocop:disable Metrics/AbcSize
  objects = [
    Trapped.build, Class.new(Trapped).build, BasicObject.new, Point.new(n, n), Module.new, "s" * (n % 700),
    Array.new(n % 90), { n => n }, n..n + 1, 2**80 + n, 1e300 * n, Rational(n, 7), Complex(n, 1), :"symbol_#{n}",
    Regexp.new("a{#{n % 9}}"), Time.at(n), proc { n }, binding, n.method(:succ), Object.new.singleton_class
  ]
  abort "objects went missing" unless objects.size == 20
  abort "Marshal round trip failed" unless Marshal.load(Marshal.dump(objects[5..13])) == objects[5..13]
end

def keep_special_variables(n)
  "id #{n}".match(/\d+/)
  raise IOError, "failure #{n}"
rescue IOError
  allocate_everything(n)
  abort "$! or $~ changed" unless $!.message == "failure #{n}" && $~[0] == n.to_s
end

GC.stress = 1 # a minor collection at every allocation
keep_special_variables(0)
GC.stress = false

n = 0
keep_special_variables(n += 1) while now < DEADLINE

abort "overridden methods were called: #{TRAPS_SPRUNG.tally}" unless TRAPS_SPRUNG.empty?
puts "ok"
