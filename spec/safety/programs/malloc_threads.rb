# frozen_string_literal: true

# Allocates, resizes and frees in C: with the GVL, without it, on threads that Ruby does not know, and in children that
# C forks. Meanwhile Ruby's own buffers grow, move and are compacted. Every block must keep its contents.
require "zlib"
require_relative "../program"
require_relative "../hoarder"

workers = [true, false, false].each_with_index.map do |gvl, number|
  hoarder = Hoarder.new(gvl:)
  Thread.new do
    seed = number << 20
    repeat do
      hoarder.call(:churn_in_threads, 2, seed += 8)
      7.times { |way| hoarder.call(:give_back, way, 64 << (seed % 10)) }
      hoarder.call(:fail, 0, 100_000)
      hoarder.call(:churn_in_child, 0, seed) if gvl && seed % 64 == 8
      Thread.pass
    end
  end
end

repeat do
  text = Array.new(2_000) { |at| "line #{at}\n" * 9 }.each_with_object(+"") { |line, all| all << line }
  abort "a string changed" unless Zlib.inflate(Zlib.deflate(text)) == text && text.count("\n") == 18_000
  table = (0...5_000).to_h { |key| [key, [key] * 20] }
  abort "a hash changed" unless table.all? { |key, values| values.sum == 20 * key }
  # New symbols and class variables resize the tables that stacks are named from.
  Class.new { 600.times { |at| instance_variable_set(:"@name#{at}_#{now.hash & 0xff}", at) } }
  GC.compact if GC.respond_to?(:compact) && rand < 0.2
end
workers.each(&:join)

puts "ok"
