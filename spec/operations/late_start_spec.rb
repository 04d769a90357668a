# frozen_string_literal: true

require_relative "support/counting_server"
require_relative "support/operations"

# In the other specs of this folder, the profiler starts before the libraries load.
RSpec.describe "Operations of libraries that are in use before the profiler starts", :once do
  include Operations

  let(:server) { CountingServer.new }

  after { server.stop }

  RailsStacks::VERSIONS.each do |version|
    it "touches nothing until then, and counts only while it runs, with Rails #{version}", :aggregate_failures do
      run = run_program("late_start", on: stack(version), profiled: false,
                                      env: { "REDIS_URL" => start_redis, "HOST" => server.host })
      off, on, stopped = run.json.values_at(:off, :on, :stopped)

      expect(off[:traces]).to eq(modules: [], methods: [], subscribers: [])
      expect(on[:traces].values).to all be_any
      expect(off[:answer]).to match [1, 2, nil, "answer", "page", include("ActiveRecord::StatementInvalid"),
                                     include("Sequel::DatabaseError"), include("Redis::CommandError")]
      expect([on[:answer], stopped]).to all eq off[:answer]
      expect([server.requests.size, run.warnings]).to eq [4, []]

      # The profiler ran for the second and the fourth of four requests.
      expect(counts(run, "query")).to eq("SELECT ? AS by_rails" => 2, "SELECT ? AS by_sequel" => 2,
                                         "SELECT * FROM no_records" => 2, "SELECT * FROM no_datasets" => 2)
      expect(counts(run, "host")).to eq(server.host => 2, "Redis GET" => 2, "Redis INCR" => 2)
      expect(counts(run, "view")).to eq("app/views/pages/show.html.erb" => 2)
    end
  end
end
