# frozen_string_literal: true

# Overflows the stack on the main thread, a worker and a fiber, and works at the bottom of very deep stacks.
# Each overflow must surface as SystemStackError, and stacks deeper than any sample buffer must be harmless.
require_relative "../program"

def through_ruby(depth) = through_ruby(depth + 1) + 1
def through_c(depth) = [depth].each { |n| through_c(n + 1) }
def descend(depth, &block) = depth.zero? ? block.call : descend(depth - 1, &block)

def overflows?(name)
  send(name, 0)
  false
rescue SystemStackError
  true
end

def exercise(depth)
  size = descend(depth) { Array.new(5_000) { |i| i.to_s }.size }
  size == 5_000 && overflows?(:through_ruby) && overflows?(:through_c)
end

repeat do
  abort "failed on the main thread" unless exercise(5_000)
  abort "failed on a worker" unless Thread.new { exercise(5_000) }.value
  abort "failed in a fiber" unless Fiber.new { exercise(500) }.resume
end

puts "ok"
