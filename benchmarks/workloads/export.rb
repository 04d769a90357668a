# frozen_string_literal: true

# A minute of six busy threads: 36,000 samples, with timestamps, of 1,200 requests to ten endpoints.
require_relative "contenders"
require_relative "application"

COMPRESSIONS = ARGV.dup.freeze
application = Application.new

ours(:empty_handler, overhead_target_percentage: 20, interval_ms: 10).call do
  Array.new(6) do
    Thread.new do
      (QUICK ? 2 : 200).times do |number|
        request = Context.begin_request("Controller#{number % 10}#show")
        30.times { application.visit { Lab.time(:sample, false) } }
        request.finish
      end
    end.join
  end
  samples, (ended, built), rounds = Lab.time_export(COMPRESSIONS, ROUNDS)
  report(samples:, ended:, built:, uploads: COMPRESSIONS.zip(rounds.transpose).to_h)
end
