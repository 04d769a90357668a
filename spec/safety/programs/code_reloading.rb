# frozen_string_literal: true

# Defines, runs and discards classes and evaluated code, so that new code keeps landing at old addresses.
# Each version must run as written, and discarded classes and instruction sequences must be collected.
require "objspace"
require_relative "../program"

def instruction_sequences = ObjectSpace.count_imemo_objects.fetch(:imemo_iseq)

class Reloadable; end

def reload(version)
  Object.class_eval(<<~RUBY, "app/report_#{version}.rb", version)
    class Report < Reloadable
      def render_#{version} = Array.new(500) { "version #{version}" }.last
    end
  RUBY
  abort "stale code ran" unless Report.new.send(:"render_#{version}") == "version #{version}"
  evaluated = eval("[#{version}].map { |n| n.to_s }.first") # rubocop:disable Security/Eval
  abort "eval went wrong" unless evaluated == version.to_s
  Object.send(:remove_const, :Report)
end

GC.start
baseline = instruction_sequences
version = 0
reload(version += 1) while now < DEADLINE

# A bounded cache passes: it may hold a tenth of the versions, each of which made six sequences.
allowed = [version / 10, 100].max
retained = -> { [Reloadable.subclasses.size, (instruction_sequences - baseline) / 6].max }
patience = now + 5
GC.start while retained.call > allowed && now < patience
abort "#{retained.call} of #{version} versions are still in memory" if retained.call > allowed
puts "ok"
