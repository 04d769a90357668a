# frozen_string_literal: true

require_relative "support/release"

Release.all.each do |release|
  RSpec.describe "the settings of #{release.name}", :once do
    include CommandLine

    let(:server) { Backend.new(nil, script: [200] * 50) }
    let(:settings) do
      places = { "{url}" => server.url, "{port}" => server.port.to_s, "{folder}" => scratch }
      release.json("settings.json")[:settings].each { |row| row[:example] = row[:example].gsub(/\{\w+\}/, places) }
    end

    # The value and the origin of each setting, by keyword.
    def doctor(env)
      env = { "SSL_CERT_FILE" => nil, "SSL_CERT_DIR" => nil, **env }
      listing = cli("doctor", "--all", env:, check: false).stdout[/^Settings\n(.*?)^$/m, 1]
      listing.lines.to_h { |line| line.strip.split(/ {2,}/).then { |keyword, *cells| [keyword, cells] } }
    end

    it "have the same defaults" do
      defaults = settings.to_h { |row| [row[:keyword], [row[:default] || "-", "default"]] }
      expect(doctor({})).to include(defaults.except("output_dir"))
      expect(doctor("DD_PROFILING_OUTPUT_DIR" => nil, "DD_TRACE_AGENT_URL" => server.url))
        .to include(defaults.slice("output_dir"))
    end

    it "come from the same variables, of which the first that is set wins" do
      settings.map { |row| row[:variables].size }.max.times do |rank|
        rows = settings.select { |row| row[:variables][rank] }
        env = rows.flat_map { |row| row[:variables].drop(rank).product([row[:example]]) }.to_h
        shown = rows.to_h { |row| [row[:keyword], [row[:hidden] ? "(hidden)" : row[:example], row[:variables][rank]]] }
        expect(doctor(env)).to include(shown)
      end
    end

    it "have the same keywords, which beat the variables" do
      keywords = settings.to_h { |row| [row[:keyword].to_sym, row[:example]] }
      run = run_ruby(<<~RUBY, env: { "DD_SERVICE" => "other", "DD_PROFILING_COMPRESSION" => "gzip" })
        require "datadog-profiling"
        exit DatadogProfiling::Collector.start(**#{keywords}, tags: { team: "shop" }, max_frames: 50, colour: "red")
      RUBY
      expect(run.warnings).to match([/colour/])
      profile = Pprof.read(Dir.glob("#{scratch}/*.pprof").first)
      expect(profile).to have_attributes(encoding: :none, sample_types: include("alloc-samples", "heap-live-samples"))
      expect(profile.metadata).to include(process: include(service: "shop"), audit: include(interval_ns: 20_000_000))
    end

    it "take the same spellings" do
      switches = settings.select { |row| %w[true false].include?(row[:default]) && row[:keyword] != "agentless" }
      { "true" => %w[TRUE 1 yes on y t enabled], "false" => %w[False 0 no off n f disabled] }.each do |value, words|
        env = switches.zip(words.cycle).to_h { |row, word| [row[:variables].first, word] }
        expect(doctor(env)).to include(switches.to_h { |row| [row[:keyword], [value, row[:variables].first]] })
      end
      shown = doctor("DD_PROFILING_UPLOAD_PERIOD" => "1h", "DD_PROFILING_UPLOAD_TIMEOUT" => "2m",
                     "DD_PROFILING_SHUTDOWN_TIMEOUT" => "500ms", "DD_PROFILING_MAX_FRAMES" => " '1_000'\r",
                     "DD_PROFILING_OUTPUT_MAX_SIZE" => "2MB", "DD_TAGS" => "team=shop tier:web",
                     "DD_PROFILING_COMPRESSION" => "zstd-22", "DD_PROFILING_SAMPLE_INTERVAL_MS" => "2.5")
      expect(shown.transform_values(&:first))
        .to include("upload_period" => "3600", "upload_timeout" => "120", "shutdown_timeout" => "0.5",
                    "max_frames" => "1000", "output_max_size" => "2097152", "tags" => "team:shop,tier:web",
                    "compression" => "zstd-22", "interval_ms" => "2.5")
    end

    it "still put up with the variables that are unnecessary" do
      env = release.json("settings.json")[:unnecessary].to_h { |variable| [variable, "anything"] }
      expect(cli("doctor", env:, check: false).status).to be_success
    end
  end
end
