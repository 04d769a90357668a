# frozen_string_literal: true

# Calls the functions of native/hoarder.c, from the library that STRESS_HOARDER names.
class Hoarder
  def initialize(path = ENV.fetch("STRESS_HOARDER"), gvl: true)
    require "fiddle"
    @library = Fiddle.dlopen(path)
    types = [[Fiddle::TYPE_INT, Fiddle::TYPE_LONG], Fiddle::TYPE_INT]
    @functions = Hash.new { |all, name| all[name] = Fiddle::Function.new(@library[name.to_s], *types, need_gvl: gvl) }
  end

  def call(name, first, second)
    @functions[name].call(first, second).then { |error| abort "#{name} gave error #{error}" unless error.zero? }
  end

  def close = @library.close
end
