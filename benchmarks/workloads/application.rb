# frozen_string_literal: true

# Stacks shaped like those of a Rails application: a trunk of 110 frames, and above it a tree of 3,000 methods in which
# some branches are far likelier than others.
class Application
  METHODS = 3_000

  METHODS.times do |number|
    class_eval(<<~RUBY, "app/models/model_#{number / 10}.rb", number) # rubocop:disable Style/EvalWithLocation
      def step_#{number}(depth, &block) = depth.zero? ? block.call : __send__(callee(#{number}, depth), depth - 1, &block)
    RUBY
  end
  NAMES = Array.new(METHODS) { |number| :"step_#{number}" }.freeze

  def initialize = @random = Random.new(1)

  # Calls the block on a stack about 137 frames deep.
  def visit(&) = step_0(110 + @random.rand(10..34), &)

  private

  def callee(number, depth)
    branch = depth < 22 && @random.rand < 0.15 ? @random.rand(1..3) : 0
    NAMES[((number * 31) + 7 + (branch * 977)) % METHODS]
  end
end
