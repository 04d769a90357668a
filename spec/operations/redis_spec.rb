# frozen_string_literal: true

require_relative "support/operations"

RSpec.describe "Redis's commands", :once do
  include Operations

  # The first has redis 4. The second has redis 5, which is built on redis-client.
  %w[6.1 7.2].each do |version|
    it "counts and times them with the gem beside Rails #{version}, and stores no key or value", :aggregate_failures do
      run = run_program("redis_calls", on: stack(version), env: { "REDIS_URL" => start_redis })
      direct = run.json[:client] ? 1 : 0
      alone = { set: 3, get: 5, eval: 1, blpop: 1, incr: 1, strlen: 2 * direct }.select { |_, count| count.positive? }

      expect(run.json).to include(replies: [Quoting::WORD], pipelined: [1, 2, 3], multi: [1, 2],
                                  error: ["Redis::CommandError", /not an integer/])
      expect(run.json[:calls]).to include(**alone, hincrby: 3 + direct, rpush: 2, multi: 1)
      expect(leaks(run) + run.warnings).to be_empty
      # The commands that open a connection may have rows, but they are no pipeline of the application's.
      expect(counts(run, "host").except("Redis AUTH", "Redis HELLO", "Redis SELECT")).to eq(
        **alone.merge(info: 1).transform_keys { |command| "Redis #{command.upcase}" }, "Redis pipeline" => 2 + direct
      )
      expect(rows(run, "host").dig("Redis BLPOP", :total)).to be >= 140 * Operations::MILLISECOND
      expect(sampled(run, "host", "Redis BLPOP")).to be > 70 * Operations::MILLISECOND
    end
  end
end
