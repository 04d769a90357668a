# frozen_string_literal: true

RSpec.describe "Work with no tracer", :once do
  include IntegrationHelpers

  def names_at(run, *places) = places.flat_map { labels_at(run, _1) }

  it "has the names of Delayed Job's classes and methods, without their arguments" do
    run = run_burning(<<~'RUBY')
      require "delayed_jobs"
      Delayed::Job.enqueue(Newsletter.new("secret@example.com"))
      Report.delay.build(7)
      Report.new.delay.refresh
      InvoiceJob.perform_later("secret@example.com")
      Delayed::Job.enqueue(Newsletter.new("fail"))
      Delayed::Job.create!(handler: "--- !ruby/object:Gone {}\n")
      Delayed::Worker.new.work_off
      p Delayed::Job.pluck(:last_error).map { _1[/.*/] }
    RUBY

    expect(run.stdout).to eq %(["bounced"]\n)
    expect(names_at(run, "in_newsletter", "in_build", "in_invoice")).to eq %w[Newsletter Report.build InvoiceJob]
    expect(request_counts(run))
      .to eq("Newsletter" => 2, "Report.build" => 1, "Report#refresh" => 1, "InvoiceJob" => 1, "Delayed::Job" => 1)
    expect(run.warnings).to be_empty
  end

  describe "under Grape" do
    let(:api) { <<~RUBY }
      require "logger"
      require "grape"
      class Api < Grape::API
        prefix :api
        version("v1", "v2") { get("users/:id") { Burn.in_user.to_s } }
        version("v3", using: :accept_version_header) { get("orders") { "3" } }
        version("v4", using: :accept_version_header) { get("orders") { "4" } }
        post("crash") { raise "crash" }
      end
      def ask(app, verb, path, env = {})
        Rack::MockRequest.new(app).request(verb, path, env).status
      rescue RuntimeError => e
        e.message
      end
    RUBY

    it "has the names of routes, with the version that answered" do
      run = run_burning(api + <<~RUBY)
        require "json"
        puts [ask(Api, "GET", "/api/v2/users/alice"), ask(Api, "GET", "/api/orders", "HTTP_ACCEPT_VERSION" => "v4"),
              ask(Api, "POST", "/api/crash"), ask(Api, "GET", "/api/v9/users/1"), ask(Api, "PUT", "/api/crash")].to_json
      RUBY

      expect(run.json).to eq [200, 200, "crash", 404, 405]
      expect(labels_at(run, "in_user")).to eq ["GET /api/v2/users/:id"]
      expect(request_counts(run)).to eq("GET /api/v2/users/:id" => 1, "GET /api/orders (v4)" => 1,
                                        "POST /api/crash" => 1, "GET (not found)" => 1, "PUT /api/crash" => 1)
      expect(run.warnings).to be_empty
    end

    it "is counted once in Rails, and leaves what it declines to the controller" do
      run = run_burning(api + <<~RUBY)
        ENV["RAILS_ENV"] = "production"
        require "rails_app"
        App.routes.draw { mount Api => "/"; get "api/orders", to: "pings#show" }
        p [ask(App, "GET", "/api/v1/users/7"), ask(App, "GET", "/api/orders", "HTTP_ACCEPT_VERSION" => "v9")]
      RUBY

      expect([run.stdout, request_counts(run)])
        .to eq ["[200, 200]\n", { "GET /api/v1/users/:id" => 1, "PingsController#show" => 1 }]
    end
  end

  describe "under GraphQL" do
    let(:schema) { <<~RUBY }
      require "graphql"
      class Query < GraphQL::Schema::Object
        field :total, Integer, null: true
        field :one, Integer, null: true
        def total = Burn.in_total.then { 7 }
        def one = 1
      end
      Schema = Class.new(GraphQL::Schema) { query Query }
    RUBY

    it "has the names of operations, of which there is a limit" do
      run = run_burning(schema + <<~'RUBY')
        p Schema.execute("query Cart { total } query Other { one }", operation_name: "Cart")["data"]["total"]
        Schema.execute("{ one }")
        Schema.multiplex([{ query: "query A { one }" }, { query: "query B { one }" }])
        p Schema.execute("{ broken").key?("errors")
        510.times { Schema.execute("query Q#{_1} { one }") }
      RUBY

      expect([run.stdout, labels_at(run, "in_total")]).to eq ["7\ntrue\n", ["GraphQL query Cart"]]
      expect(request_counts(run).reject { |name, _| name.match?(/Q\d/) })
        .to eq("GraphQL query Cart" => 1, "GraphQL query { one }" => 1, "GraphQL multiplex" => 1, "GraphQL" => 1,
               "GraphQL query (other)" => 12)
    end

    it "renames a request to a GraphQL endpoint, but not a page, a job or one that has a name of the user's" do
      run = run_burning(schema + <<~RUBY)
        ENV["RAILS_ENV"] = "production"
        require "rails_app"
        require "active_job"
        class ApiController < ActionController::API
          def run
            request.env["datadog_profiling.endpoint"] = params[:name]
            Burn.in_controller if request.path == "/graphql" && !params[:name]
            render json: Schema.execute("query Cart { one }")
          end
        end
        class SyncJob < ActiveJob::Base
          def perform = Schema.execute("query Sync { one }")
        end
        App.routes.draw { %w[graphql page].each { post _1, to: "api#run" } }
        %w[/graphql /page /graphql?name=Mine].each { Rack::MockRequest.new(App).post(_1) }
        SyncJob.perform_now
      RUBY

      expect(labels_at(run, "in_controller")).to eq ["GraphQL query Cart"]
      expect(request_counts(run)).to eq("GraphQL query Cart" => 1, "ApiController#run" => 1, "Mine" => 1,
                                        "SyncJob" => 1)
    end
  end

  it "has the names of Action Cable's channels, over a real socket" do
    run = run_burning('require "cable_session"')

    expect(names_at(run, "in_connect", "in_subscribed", "in_speak", "in_stream", "in_timer"))
      .to eq ["Visitor#connect", "ChatChannel#subscribed", "ChatChannel#speak", "ChatChannel (stream)",
              "ChatChannel (timer)"]
    expect(request_counts(run)).to include("ChatChannel#speak" => 1, "ChatChannel#unsubscribed" => 1,
                                           "Visitor#disconnect" => 1)
    expect([request_counts(run).keys.grep(/secret/), run.stdout, run.warnings]).to eq [[], "hello\n", []]
  end

  it "has the names of Rake's tasks, and jobs inside them keep their own" do
    scratch_file("Rakefile", <<~RUBY)
      require "datadog-profiling"
      require "delayed_jobs"
      require "delayed/tasks"
      task(:environment) { Burn.in_environment }
      task(:inner) { Burn.in_inner }
      namespace :data do
        task :import, [:file] => :environment do |_, arguments|
          puts arguments[:file]
          InvoiceJob.perform_now(nil)
          Rake::Task["inner"].invoke
          Report.delay.build(7)
        end
      end
      task default: ["data:import", "jobs:workoff"]
    RUBY
    run = run_ruby('require "rake"; Rake.application.run',
                   args: ["-f", "#{scratch}/Rakefile", "data:import[secret.csv]", "default"], flags: fixture_flags,
                   env: { "DD_PROFILING_ENABLED" => "true", "QUIET" => "1" })

    expect(run.stdout).to eq "secret.csv\n"
    expect(names_at(run, "in_environment", "in_invoice", "in_inner", "in_build"))
      .to eq ["rake environment", "InvoiceJob", "rake data:import", "Report.build"]
    expect(request_counts(run).keys.grep_v(/environment_options/))
      .to contain_exactly("rake environment", "rake data:import", "InvoiceJob", "Report.build")
  end
end
