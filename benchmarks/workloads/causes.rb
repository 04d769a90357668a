# frozen_string_literal: true

# A loop that does nothing but what the setting in the argument looks at, 30 frames deep.
require "json"
require "zlib"
require_relative "contenders"

TEXT = JSON.generate(Array.new(200) { |id| { id:, name: "row #{id}" } })

def c_methods = JSON.parse(Zlib.inflate(Zlib.deflate(TEXT)))

def rescued
  {}.fetch(:missing)
rescue KeyError
  nil
end

setting = ARGV.shift.to_sym
work = method(setting == :native_frames ? :c_methods : :rescued)
dive(30) do
  steps = times_in(QUICK ? 0.01 : 0.05, &work)
  times = alternate({ ours:, "ours, with #{setting}": ours(setting => true) }) do
    steps.times { work.call }
    process_cpu_of { steps.times { work.call } }
  end
  report(**times)
end
