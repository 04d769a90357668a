# frozen_string_literal: true

# Runs hot calls under each JIT this Ruby has, while redefinitions and new types keep discarding compiled code.
# Compiled frames carry a stale or unset program counter; sampling them must change no result.
require "rbconfig"
require_relative "../program"

if ARGV.empty?
  flags = { YJIT: "--yjit", ZJIT: "--zjit" }.select { |name, _| RubyVM.const_defined?(name) }.values
  exit 77 if flags.empty?

  env = { "STRESS_SECONDS" => (SECONDS / flags.size).to_s, "RUBYOPT" => ENV.fetch("RUBYOPT", "").sub("--yjit", "") }
  flags.each do |flag|
    system(env, RbConfig.ruby, flag, __FILE__, "child") or abort "#{flag}: #{$?}"
  end
  puts "ok"
  exit
end

class Hot
  def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
  def twice(value) = value + value
  def through_block = yield(step)
  def total(count) = (1..count).sum { through_block { |value| [value, Object.new].first } }
end

hot = Hot.new
round = 0
repeat do
  round += 1
  Hot.class_eval("def step = #{round}", __FILE__, __LINE__)
  abort "wrong fib" unless hot.fib(20) == 6765
  abort "stale method" unless hot.total(2_000) == 2_000 * round
  abort "wrong side exit" unless [1, 1.5, "a", 2**62].map { |value| hot.twice(value) } == [2, 3.0, "aa", 2**63]
  Hot.remove_method(:step)
end
