# frozen_string_literal: true

# What a short recording costs beside the Collector, with 16 idle threads, before and after the dictionary has grown.
require_relative "contenders"
require_relative "application"

Native = DatadogProfiling.const_get(:Native)
SAMPLING = DatadogProfiling.const_get(:Settings).new.sampling

def of_request
  user = Native.join(SAMPLING)
  Lab.capture(user, {}, :request) { Lab.sample(1) }
  Native.captured(user)
  Native.leave(user)
end

def of_block = DatadogProfiling.profile { Lab.sample(1) }

def rounds = Array.new(ROUNDS) { [cpu_of { of_request }, cpu_of { of_block }] }.transpose

idle_threads(16)
ours(full_rate: false, overhead_target_percentage: 20).call do
  Context.begin_request("Shop#show")
  small = rounds
  application = Application.new
  (QUICK ? 10 : 20_000).times { application.visit { Lab.time(:sample, false) } }
  sizes = ["new dictionary", "#{Collector.stats[:dictionary][:stacks] / 1000},000 stack nodes"]
  report(**sizes.product(["of one request", "of a profile block"]).map { _1.join(", ") }.zip(small + rounds).to_h)
end
