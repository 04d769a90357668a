# frozen_string_literal: true

require_relative "agent"

RSpec.describe "The settings of the real datadog gem" do
  include IntegrationHelpers
  include Libraries

  let(:agent) { TracingAgent.new }
  let(:elsewhere) { TracingAgent.new }

  def run_traced(source, env = {})
    run_ruby(source, flags: fixture_flags + flags_for("datadog"),
                     env: { "DD_PROFILING_ENABLED" => "true", **agent.env, **env })
  end

  def surprises(run) = run.warnings.grep_v(/the datadog gem's is switched off/)

  {
    "its own name" => ["", "storefront"],
    "the name that its integration is given" => [', service_name: "shop"', "shop"]
  }.each do |what, (option, service)|
    it "file a Rails application's profiles, its boot included, with its traces under #{what}" do
      run = run_traced(<<~RUBY, "RAILS_ENV" => "production")
        require "datadog-profiling"
        Burn.in_boot
        require "logger"
        require "rails"
        require "action_controller/railtie"
        require "datadog"
        Datadog.configure { |c| c.tracing.instrument :rails#{option} }
        module Storefront
          class Application < Rails::Application
            config.root, config.logger, config.eager_load, config.secret_key_base = Dir.pwd, Logger.new(nil), false, "k"
          end
        end
        class IssuesController < ActionController::Base
          def show = Burn.in_action.then { head :ok }
        end
        Rails.application.initialize!.routes.draw { get "issues/:id", to: "issues#show" }
        Rack::MockRequest.new(Rails.application).get("/issues/1")
        DatadogProfiling::Collector.flush
      RUBY

      root = agent.spans.find { _1["name"] == "rack.request" }
      expect(agent.profiles.map { _1.tags.values_at("service", "runtime-id") }.uniq)
        .to eq [[service, root["meta"]["runtime-id"]]]
      expect([root["service"], root["metrics"]["_dd.profiling.enabled"]]).to eq [service, 1]
      expect(agent.samples.under("Burn.in_boot")).not_to be_empty
      expect(agent.samples.under("Burn.in_action").by_label("local root span id").keys)
        .to eq [[root["span_id"]].pack("Q").unpack1("q")]
      expect([request_counts(run), surprises(run)]).to eq [{ "IssuesController#show" => 1 }, []]
    end
  end

  orders = {
    "before this gem starts" => %(require "datadog"\n%s\nrequire "datadog-profiling"),
    "after it has started" => %(require "datadog-profiling"\nrequire "datadog"\n%s),
    "after both have loaded, that one first" => %(require "datadog"\nrequire "datadog-profiling"\n%s)
  }

  orders.each do |order, requires|
    describe "when made #{order}" do
      define_method(:configuring) { |body| format(requires, "Datadog.configure { |c| #{body} }") }

      it "beat the variables, in forked children too" do
        run = run_traced(<<~RUBY, "DD_SERVICE" => "old", "DD_TAGS" => "tier:web", "DD_PROFILING_MAX_FRAMES" => "900")
          #{configuring(<<~SETTINGS)}
            c.service, c.env, c.version, c.tags = "shop", "staging", "1.2", { team: "pay, ments" }
            c.agent.port = #{elsewhere.backend.port}
            c.profiling.allocation_enabled = true
            c.profiling.advanced.max_frames = 20
          SETTINGS
          def deep(levels) = levels.zero? ? Burn.in_depth : deep(levels - 1)
          deep(100)
          Process.wait(fork { DatadogProfiling::Collector.flush })
          DatadogProfiling::Collector.flush
        RUBY

        tags = elsewhere.profiles.map { _1.tags.values_at("service", "env", "version", "team", "tier") }
        expect(tags.uniq).to eq [["shop", "staging", "1.2", "pay_ ments", "web"]]
        expect(elsewhere.profiles.map { _1.tags["process_id"] }.uniq.size).to eq 2
        expect(elsewhere.profiles.last.profile.sample_types).to include("alloc-samples")
        expect(run.samples.under("Burn.in_depth").map { _1.stack.size }.max).to be_between(15, 21)
        expect([agent.profiles, surprises(run)]).to eq [[], []]
      end

      it "turn this profiler on with no variable, and answer for it" do
        run = run_traced(<<~RUBY, "DD_PROFILING_ENABLED" => nil)
          #{configuring("c.profiling.enabled = true")}
          Datadog::Tracing.trace("work") { Burn.in_span }
          p [Datadog::Profiling.enabled?, Datadog::Profiling.wait_until_running, Datadog::Profiling.start_if_enabled]
          DatadogProfiling::Collector.stop
          Datadog.configure { |c| c.env = "later" }
          p [DatadogProfiling::Collector.running?, Datadog::Profiling.enabled?]
        RUBY

        expect(run.stdout.lines.grep(/^\[/)).to eq ["[true, true, true]\n", "[false, false]\n"]
        expect([labels_at(run, "in_span", "span id"), surprises(run)]).to eq [[agent.span_id("work")], []]
      end

      it "turn it off, with one line, if Datadog is its only destination" do
        run = run_traced(<<~RUBY, "DD_PROFILING_OUTPUT_DIR" => nil)
          #{configuring("c.profiling.enabled = false")}
          p [DatadogProfiling::Collector.running?, DatadogProfiling::Collector.flush]
        RUBY

        expect([run.stdout.lines.last, agent.profiles]).to eq ["[false, false]\n", []]
        expect(surprises(run)).to match [/c.profiling.enabled leaves no destination/]
      end
    end
  end

  it "keep profiles from Datadog, and from no other destination, when they turn profiling off" do
    run = run_traced(<<~RUBY)
      require "datadog-profiling"
      require "datadog"
      Datadog.configure { |c| c.profiling.enabled = false }
      Burn.afterwards
      DatadogProfiling::Collector.flush
    RUBY

    expect([run.samples.under("Burn.afterwards").any?, agent.profiles]).to eq [true, []]
  end

  it "give way to a call of `start` and its keywords" do
    run_traced(<<~RUBY, "DD_PROFILING_ENABLED" => nil)
      require "datadog"
      require "datadog-profiling"
      DatadogProfiling::Collector.start(service: "mine")
      Datadog.configure { |c| c.profiling.enabled, c.service, c.env = false, "theirs", "staging" }
      DatadogProfiling::Collector.flush
    RUBY

    expect(agent.profiles.first.tags.values_at("service", "env")).to eq %w[mine staging]
  end

  it "give way to `exec`" do
    script = scratch_file("app.rb", <<~RUBY)
      require "datadog"
      Datadog.configure { |c| c.profiling.enabled = c.profiling.allocation_enabled = false }
    RUBY
    run_command(RbConfig.ruby, "#{RubyProcess::ROOT}/exe/datadog-profiling", "exec", "--allocations", "-o",
                "#{scratch}/out", "--", RbConfig.ruby, *flags_for("datadog"), script, env: agent.env)

    expect(Dir["#{scratch}/out/*.pprof"].map { Pprof.read(_1).sample_types.key?("alloc-samples") }).to eq [true]
  end

  it "name a socket for the agent, and leave variables that only this gem can read as they are" do
    socket = TracingAgent.new(socket: "#{scratch}/agent.socket")
    run = run_traced(<<~RUBY, "DD_PROFILING_ALLOCATION_ENABLED" => "yes", "DD_PROFILING_UPLOAD_PERIOD" => "2m")
      require "datadog-profiling"
      require "datadog"
      Datadog.configure { |c| c.agent.uds_path = "#{scratch}/agent.socket" }
      DatadogProfiling::Collector.flush
    RUBY

    expect([socket.profiles.first.profile.sample_types.key?("alloc-samples"), surprises(run)]).to eq [true, []]
  end

  [nil, "true"].each do |enabled|
    it "are not read before the tracer's first use, with profiling #{enabled ? "on" : "off"}" do
      run = run_traced(<<~RUBY, "DD_PROFILING_ENABLED" => enabled)
        require "datadog"
        require "datadog-profiling"
        ENV["DD_SITE"] = "example.com"
        print Datadog.configuration.site
      RUBY

      expect(run.stdout).to eq "example.com"
    end
  end

  # The part of the gem that opens the file is in C, which a checkout lacks.
  it "include what it has found in the agent's application_monitoring.yaml" do
    run_traced(<<~RUBY)
      require "datadog/core"
      Datadog::Core::Configuration::StableConfig.configuration[:fleet] = { config: { "DD_PROFILING_GC_ENABLED" => "0" } }
      require "datadog"
      require "datadog-profiling"
      Datadog.configure { nil }
      DatadogProfiling::Collector.flush
    RUBY

    expect(agent.profiles.last.event.dig("info", "profiler", "settings", "gc_enabled")).to be false
  end

  it "have no variable of the profiler's that this gem does not know" do
    run = run_traced(<<~RUBY)
      require "datadog"
      puts Datadog::Core::Configuration::SUPPORTED_CONFIGURATION_NAMES.grep(/\\ADD_PROFILING_/)
    RUBY

    table = SettingsHelpers::Settings::Table
    expect(run.stdout.split).to include("DD_PROFILING_MAX_FRAMES")
    expect(run.stdout.split - table::ALL.values.flat_map(&:variables) - table::UNNECESSARY).to be_empty
  end

  it "have every option that this gem reads" do
    run = run_traced(<<~RUBY)
      require "datadog"
      require "datadog-profiling"
      table = DatadogProfiling.const_get(:Integrations)::DatadogSettings
      [*table::OPTIONS.values, *table::AGENT_OPTIONS].each { _1.split(".").reduce(Datadog.configuration, :public_send) }
      print table::OPTIONS.size
    RUBY

    expect(Integer(run.stdout)).to be > 20
  end
end
