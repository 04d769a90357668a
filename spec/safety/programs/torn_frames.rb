# frozen_string_literal: true

# Pushes, pops and unwinds every kind of frame as fast as it can, and moves live frames to the heap.
# A signal that lands on a half-built frame or a half-moved environment must change no result.
require_relative "../program"

class Base
  def inherited_call(n) = n
end

class Frames < Base
  def inherited_call(n) = super
  alias aliased inherited_call
  define_method(:from_block) { |n| n }
  def method_missing(_name, n) = n
  def respond_to_missing?(*) = true
  def forwarded(...) = aliased(...)
  def keywords(n:, copy: from_block(n)) = copy
  def escaped(n) = [n].each { |a| [a].each { |b| [b].each { |c| return -> { c }.call } } }
  def bound(n) = [n].map { |a| [a].map { binding.local_variable_get(:a) } }.flatten.first
  def matched(n) = "n=#{n}".sub(/n=(\d+)/) { $1 }.to_i
  def thrown(n) = catch(:done) { loop { [n].each { |a| throw :done, a } } }

  def rescued(n)
    raise ArgumentError
  rescue ArgumentError
    n
  ensure
    from_block(n)
  end

  def all(n)
    [inherited_call(n), aliased(n), from_block(n), missing(n), forwarded(n), keywords(n:), escaped(n), bound(n),
     matched(n), thrown(n), rescued(n), method(:aliased).call(n), instance_exec(n, &:itself), send(:aliased, n)]
  end
end

def exercise
  frames = Frames.new
  500.times { |n| abort "wrong result for #{n}" unless frames.all(n).all?(n) } while now < DEADLINE
end

worker = Thread.new { exercise }
exercise
worker.join
puts "ok"
