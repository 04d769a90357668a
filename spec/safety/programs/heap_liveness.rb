# frozen_string_literal: true

# Keeps a few objects from each batch, drops the rest so that their slots are reused, and watches them weakly.
# Tracking must not keep dead objects alive, change or repeat an object_id, or leave marks on an object.
require "objspace"
require_relative "../program"

class Tracked
  attr_reader :serial

  def initialize(serial) = @serial = serial
end

BATCH = 20_000

def allocate_batch
  batch = Array.new(BATCH) { |serial| Tracked.new(serial).freeze }
  batch.sample(20).map { |object| [object, object.serial, object.object_id] }
end

kept = []
repeat do
  kept = (kept + Thread.new { allocate_batch }.value).last(200)
  Array.new(50) { Class.new(Tracked).new(0) }.each { |object| ObjectSpace.memsize_of(object.class) }

  strays = -> { ObjectSpace.each_object(Tracked).count - kept.size }
  patience = now + 5
  GC.start while strays.call > 100 && now < patience
  abort "#{strays.call} dropped objects are still alive" if strays.call > 100

  abort "an object_id was repeated" unless kept.map(&:last).uniq.size == kept.size
  kept.each do |object, serial, id|
    abort "a kept object changed" unless object.serial == serial && object.object_id == id
    abort "a kept object was marked" unless object.instance_variables == [:@serial]
  end
end

puts "ok"
