# frozen_string_literal: true

# Burns CPU time deep in a library that is loaded and unloaded again and again, with the GVL and without, also on a
# fiber's small stack. Ticks unwind through it, and it must really be gone after each round.
require "fiddle"
require_relative "../program"

LIBRARY = ENV.fetch("STRESS_LAYERS")

repeat do
  library = Fiddle.dlopen(LIBRARY)
  calls = [true, false].map do |need_gvl|
    outer = Fiddle::Function.new(library["outer"], [Fiddle::TYPE_INT] * 2, Fiddle::TYPE_INT, need_gvl:)
    Thread.new { Fiber.new { outer.call(rand(1..120), rand(500)) }.resume }
  end
  abort "a call gave a wrong answer" unless calls.all? { |call| call.value.between?(1, 120) }
  library.close
end

sleep 0.01 while File.read("/proc/self/maps").include?(LIBRARY) && now < DEADLINE + HUNG
abort "the library is still loaded" if File.read("/proc/self/maps").include?(LIBRARY)
puts "ok"
