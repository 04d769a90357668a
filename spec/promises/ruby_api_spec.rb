# frozen_string_literal: true

require_relative "support/additions"

RSpec.describe "the released Ruby API" do
  include Additions

  let(:prelude) { <<~RUBY }
    require "datadog-profiling"
    require "json"
    Collector = DatadogProfiling::Collector
    def burn = (finish = Process.clock_gettime(3) + 0.1; 200_000.times {} while Process.clock_gettime(3) < finish)
    def raised
      yield && nil
    rescue StandardError => e
      e.class.name
    end
  RUBY

  # Runs source whose last value is printed as JSON.
  def run_api(source, **options) = run_ruby("#{prelude}\nputs JSON.generate(begin\n#{source}\nend)", **options)

  %w[datadog-profiling datadog_profiling].each do |feature|
    it "loads as #{feature}, and starts only if DD_PROFILING_ENABLED is true" do
      runs = [nil, "true"].map { |enabled| run_ruby(<<~RUBY, env: { "DD_PROFILING_ENABLED" => enabled }) }
        require "#{feature}"
        p [DatadogProfiling::Collector.running?, DatadogProfiling::VERSION, DatadogProfiling::Error < StandardError]
      RUBY
      version = /\A\d+\.\d+\.\d+/
      expect(runs.map(&:json)).to match([[false, version, true], [true, version, true]])
      expect(runs.map { |run| run.profiles.any? }).to eq([false, true])
    end
  end

  describe "Collector" do
    it "says with true or false whether each call took effect" do
      calls = %i[running? flush stop start start running? flush stop stop running? start]
      run = run_api("#{calls}.map { |name| Collector.public_send(name) }")
      expect(run.json).to eq([false, false, false, true, false, true, true, true, false, false, true])
    end

    it "returns false from flush when a destination refuses the profile" do
      url = Backend.new(nil, script: [400] * 3).url
      expect(run_api("Collector.start(pyroscope_url: #{url.dump}); burn; [Collector.flush]").json).to eq([false])
    end

    it "has these stats, under symbols" do
      urls = { agent_url: DatadogUpload, pyroscope_url: PyroscopePush, otlp_endpoint: nil }
             .transform_values { |rules| Backend.new(rules, script: [200] * 3).url }
      run = run_api(<<~RUBY)
        def symbols?(data) = !data.is_a?(Hash) || data.all? { |key, value| key.is_a?(Symbol) && symbols?(value) }
        stopped = Collector.stats
        Collector.start(**#{urls})
        burn
        Collector.flush
        [stopped, Collector.stats, symbols?(Collector.stats)]
      RUBY
      counts = ->(*keys) { keys.to_h { |key| [key, Integer] } }
      destination = { delivered: 1, error: nil, **counts[:delivered_bytes, :dropped, :retried, :skipped, :waiting] }
      always = {
        **counts[:threads, :samples, :cpu_samples, :allocation_samples, :shared_walks, :frames_walked, :frames_reused,
                 :tracked_objects],
        dictionary: counts[:functions, :labels, :locations, :stacks, :string_bytes, :strings],
        interval_ms: Numeric, overhead_ms: Numeric, dropped: Hash, notes: Array, failures: []
      }
      stopped = { **always, running: false, mode: nil, profiles: 0, destinations: Hash }
      running = { **always, running: true, mode: /\A(signal|safe-point|fallback)\z/, profiles: 1,
                            destinations: %i[folder agent pyroscope otlp].to_h { |kind| [kind, destination] } }
      expect(breaks([stopped, running, true], run.json)).to eq([])
    end
  end

  describe "DatadogProfiling.profile" do
    it "takes settings, returns a Profile that writes itself, and sends nothing" do
      run = run_api(<<~RUBY, chdir: scratch)
        require "pathname"
        profile = DatadogProfiling.profile(interval_ms: 4) { burn }
        path = Pathname("b.pprof")
        [profile.is_a?(DatadogProfiling::Profile), profile.write("a.pprof"), profile.write(path) == path,
         raised { DatadogProfiling.profile }, raised { DatadogProfiling.profile { raise IOError } }]
      RUBY
      expect([*run.json, run.profile_paths]).to eq([true, "a.pprof", true, "ArgumentError", "IOError", []])
      written = Pprof.read("#{scratch}/a.pprof")
      expect([written.encoding, written.metadata.dig(:audit, :interval_ns)]).to eq([:gzip, 4_000_000])
      expect(written.samples.under("Object#burn").total).to be_positive
    end

    it "raises Error before the block where the profiler cannot start", :once do
      FileUtils.cp_r(Dir.glob("#{RubyProcess::LIB}/*.rb"), scratch)
      Dir.glob("datadog_profiling/**/*.rb", base: RubyProcess::LIB).each do |file|
        scratch_file(file, File.binread(File.join(RubyProcess::LIB, file)))
      end
      run = run_api("[raised { DatadogProfiling.profile { exit 9 } }, Collector.start]", env: { "RUBYLIB" => scratch })
      expect(run.json).to eq(["DatadogProfiling::Error", false])
    end
  end

  describe "Profile#top" do
    let(:path) do
      index = { "trace endpoint" => "index", "tenant" => "a" }
      profile = ProfileWriter.new.add(["Shop#index", "/app/shop.rb", 4], cpu: 3000, at: 3000, labels: index)
                             .add(["Cart#fill", "/lib/cart.rb", 9], cpu: 1000, at: 9000, labels: { "tenant" => "b" })
      scratch_file("a.pprof", profile.to_s)
    end

    def tops(source) = run_api("profile = DatadogProfiling::Profile.new(File.binread(#{path.dump}))\n#{source}").json

    it "returns rows under symbols, and raises ArgumentError over a wrong option" do
      expect(tops(<<~RUBY)).to eq([["Shop#index", "shop.rb", 4, 3e9, 3e9], "ArgumentError", "ArgumentError"])
        [profile.top(by: :line).first.fetch_values(:name, :file, :line, :self, :total),
         raised { profile.top(by: :colour) }, raised { profile.top(limit: -1) }]
      RUBY
    end

    it "takes each filter in each of its forms" do
      start = "Time.at(#{ProfileWriter::START.to_i + 5})"
      kept = {
        ["Shop#index"] => ["limit: 1", 'endpoint: "index"', "endpoint: %w[index show]", "labels: { tenant: :a }",
                           'without_labels: { "tenant" => %w[b c] }', "to: 5", "to: #{start}", "focus: /shop/i",
                           'ignore: "Cart"'],
        ["Cart#fill"] => ["from: 5.0", "from: #{start}", 'focus: "cart.rb"', "ignore: /index/"],
        ["Shop#index", "Cart#fill"] => ["limit: nil", "labels: { tenant: %w[a b] }", 'type: "wall-time", sort: :self'],
        %w[a b] => ['by: "label:tenant"'], ["/app/shop.rb", "cart.rb"] => ['by: :file, app_root: "/lib"']
      }.flat_map { |names, forms| forms.product([names]) }.to_h
      calls = kept.keys.map { |keywords| "profile.top(#{keywords}).map { _1[:name] }" }
      expect(kept.keys.zip(tops("[#{calls.join(", ")}]")).to_h).to eq(kept)
    end
  end

  describe "DatadogProfiling.with_labels" do
    it "takes keywords or a hash, nests, and returns the block's value" do
      run = run_api(<<~RUBY)
        def outer = burn
        def inner = burn
        off = DatadogProfiling.with_labels(tenant: "a") { 1 }
        Collector.start
        on = DatadogProfiling.with_labels(tenant: :a, plan: 7) do
          outer
          DatadogProfiling.with_labels({ "tenant" => "b", "plan" => nil }) { inner }
          2
        end
        [off, on]
      RUBY
      labels = %w[outer inner].map do |name|
        run.samples.under("Object##{name}").map { |sample| sample.labels.values_at("tenant", "plan") }.uniq
      end
      expect([run.json, *labels]).to match([[1, 2], include(%w[a 7]), include(["b", nil])])
    end
  end

  describe "Middleware" do
    it "passes the response through, and names a request by its path or by datadog_profiling.endpoint" do
      run = run_api(<<~RUBY)
        app = DatadogProfiling::Middleware.new(lambda do |env|
          env["datadog_profiling.endpoint"] = "GraphQL" if env["PATH_INFO"] == "/graphql"
          [env["PATH_INFO"] == "/gone" ? 404 : 200, {}, ["ok"]]
        end)
        get = ->(path) { app.call({ "REQUEST_METHOD" => "GET", "PATH_INFO" => path }) }
        off = get["/off"]
        Collector.start
        [off, *%w[/graphql /health /users/alice /gone].map(&get)]
      RUBY
      expect(run.json).to eq([200, 200, 200, 200, 404].map { |status| [status, {}, ["ok"]] })
      expect(run.profiles.flat_map { |profile| profile.metadata[:endpoints] }.map { |endpoint| endpoint[:name] })
        .to contain_exactly("GraphQL", "GET /health", "GET /users/*", "GET (not found)")
    end
  end
end
