# frozen_string_literal: true

# Makes symbols, and names, renames and removes classes and methods, from inside those very methods.
# A tick that reads a name while Ruby is changing its tables must change no result.
require_relative "../program"

def mutate(klass, id)
  klass.set_temporary_name("temporary<#{id}>") if klass.respond_to?(:set_temporary_name)
  20.times { |number| klass.instance_variable_set(:"@field_#{number}", id) }
  Object.const_set(:Named, Module.new).const_set(:"Inner#{id}", klass)
  klass.remove_method(:"run_#{id}")
  klass.prepend(Module.new)
  Object.send(:remove_const, :Named)
  klass.name
end

id = 0
repeat do
  klass = Class.new
  klass.define_method(:"run_#{id += 1}") { mutate(klass, id) }
  klass.define_singleton_method(:"start_#{id}") { new.send(:"run_#{id}") }
  abort "wrong name" unless klass.send(:"start_#{id}") == "Named::Inner#{id}"
end

puts "ok"
