# frozen_string_literal: true

# Drops many objects with finalizers, which the VM runs from the postponed-job queue that profilers share.
# Nearly every finalizer must have run by the end, and none may run twice.
require_relative "../program"

BATCH = 5_000

def finalizer(runs, index) = proc { runs[index] += 1 }

def drop_objects(runs)
  BATCH.times do |index|
    ObjectSpace.define_finalizer(Object.new, finalizer(runs, index))
    GC.start(full_mark: false, immediate_sweep: false) if (index % 100).zero?
  end
end

repeat do
  runs = Array.new(BATCH, 0)
  Thread.new { drop_objects(runs) }.join

  patience = now + 5
  GC.start while runs.count(0) > BATCH / 20 && now < patience
  abort "#{runs.count(0)} of #{BATCH} finalizers never ran" if runs.count(0) > BATCH / 20
  abort "a finalizer ran twice" if runs.max > 1
end

puts "ok"
