# frozen_string_literal: true

module DatadogProfiling
  module Integrations
    # Has the extension hook Ruby's own `require`, `require_relative` and `load`, beneath whatever has wrapped them.
    module Loads
      # In the extension's order.
      ARITIES = { require: 1, require_relative: 1, load: -1 }.freeze

      # The argument of a call that loads nothing, and only shows the extension the frame of the method.
      class Probe
        def initialize(number)
          @number = number
        end

        def to_path = throw(self, Native.hook_loader(@number))
      end

      class << self
        def attach
          [Kernel, Kernel.singleton_class].each do |owner|
            names = owner.private_instance_methods(false) + owner.public_instance_methods(false)
            names.grep(/require|load/) { |name| hook(owner.instance_method(name)) }
          end
        end

        private

        def hook(method)
          name = method.original_name
          return if method.source_location || ARITIES[name] != method.arity

          catch(Probe.new(ARITIES.keys.index(name))) { |probe| method.bind_call(Kernel, probe) }
        end
      end
    end
  end
end
