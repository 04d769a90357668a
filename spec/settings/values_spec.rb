# frozen_string_literal: true

require "pathname"

RSpec.describe "Settings" do
  include SettingsHelpers

  def reading(variable, text, name) = settings({ variable => text })[name]

  [
    ["DD_PROFILING_ALLOCATION_ENABLED", :allocation_enabled, true,
     ["true", "TRUE", " True\r", '"true"', "'1'\r\n", "yes", "On", "\u00a0on\u00a0", "\ufefftrue", "true # why not"]],
    ["DD_PROFILING_GC_ENABLED", :gc_enabled, false, ["false", "0", "No", "\"'OFF'\""]],
    ["DD_PROFILING_GC_ENABLED", :gc_enabled, true, ["", " ", '""']],
    ["DD_PROFILING_PREVIEW_GVL_ENABLED", :gvl_enabled, false, ["false"]],
    ["DD_PROFILING_MAX_FRAMES", :max_frames, 1000, ["1000", "1_000", "+1000", "01000", "1000.0", "\"1000\"\r"]],
    ["DD_PROFILING_UPLOAD_PERIOD", :upload_period, 120.0, ["120", "120s", "2m", "2 Minutes", "120000ms"]],
    ["DD_PROFILING_UPLOAD_TIMEOUT", :upload_timeout, 0.5, [".5", "0.5", "500ms"]],
    ["DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE", :overhead_target_percentage, 1.5, ["1.5", "1.5 %"]],
    ["DD_PROFILING_OUTPUT_MAX_SIZE", :output_max_size, 1_572_864, ["1572864", "1.5MB", "1.5 MiB", "1536k"]],
    ["DD_PROFILING_COMPRESSION", :compression, "zstd-19", ["ZSTD-19\r"]],
    ["DD_AGENT_HOST", :agent_host, "[fd00::1]", ["fd00::1", "[FD00::1]"]],
    ["DD_SITE", :site, "datadoghq.eu", ["DatadogHQ.eu", "https://app.datadoghq.eu/"]],
    ["DD_SERVICE", :service, "Café #1", ["Café #1", "\"Café #1\"\r", "Café #1".b]],
    ["DD_TAGS", :tags, { "a" => "1", "url" => "http://x" },
     ["a:1,url:http://x", "a:1 url:http://x", " a = 1 , url:http://x ,", "a:0,a:1,bare,empty:,url=http://x"]],
    ["DD_GIT_REPOSITORY_URL", :git_repository_url, "https://git.test/a.git",
     ["https://me:p@ss@git.test/a.git", "https://git.test/a.git?token=1"]]
  ].each do |variable, name, value, spellings|
    it "reads #{variable} as #{value.inspect}, however it is typed" do
      expect(spellings.map { |text| reading(variable, text, name) }).to all(eql(value))
      expect(warnings).to be_empty
    end
  end

  {
    ["DD_PROFILING_GC_ENABLED", :gc_enabled, true] => ["maybe", "2", "\xff"],
    ["DD_PROFILING_MAX_FRAMES", :max_frames, 400] => ["4", "3001", "1,000", "12.5", "-5", "0x10", "9" * 400, "ten"],
    ["DD_PROFILING_UPLOAD_PERIOD", :upload_period, 60.0] => %w[0 0.5 NaN Infinity 1e400 5parsecs],
    ["DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE", :overhead_target_percentage, 2.0] => %w[0 21],
    ["DD_PROFILING_COMPRESSION", :compression, nil] => %w[lz4 gzip-10 zstd-23 none-1],
    ["DD_TRACE_AGENT_PORT", :agent_port, nil] => %w[0 65536 tcp://10.0.0.1:8126],
    ["DD_TRACE_AGENT_URL", :agent_url, nil] => ["ftp://host", "http://", "http://a b", "http://h:99999", "unix://",
                                                "http://me:12/34@host"],
    ["DD_AGENT_HOST", :agent_host, nil] => ["a/b", "1:2", ":::1"],
    ["DD_PROFILING_OUTPUT_DIR", :output_dir, nil] => ["~no-such-user/profiles"]
  }.each do |(variable, name, default), spellings|
    it "warns once by name and uses the default when #{variable} makes no sense" do
      expect(spellings.map { |text| reading(variable, text, name) }).to all(eql(default))
      expect(warnings).to all(start_with("#{variable}=").and(include("expected")))
      expect(warnings.size).to eq(spellings.size)
    end
  end

  it "prefers a keyword, then the newer variable, and says where a value came from" do
    env = { "DD_PROFILING_MAX_FRAMES" => "50", "DD_PROFILING_GVL_ENABLED" => "1", "DD_ENV" => "prod",
            "DD_PROFILING_PREVIEW_GVL_ENABLED" => "0" }
    chosen = settings(env, max_frames: 60, env: nil, output_dir: Pathname("out"), tags: { team: "a b" })

    expect(%i[max_frames gvl_enabled env gc_enabled].map { |name| [chosen[name], chosen.origin(name)] })
      .to eq([[60, "max_frames:"], [true, "DD_PROFILING_GVL_ENABLED"], %w[prod DD_ENV], [true, nil]])
    expect(chosen[:output_dir]).to eq(File.join(Dir.pwd, "out"))
    expect(chosen.tags).to eq("team" => "a b", "env" => "prod")
  end

  it "warns of keywords that are unknown or unreadable" do
    chosen = settings({}, frames: 1, service: BasicObject.new, max_frames: [], env: "é".encode("UTF-16LE"))
    expect(chosen[:env]).to eq("é")
    expect(warnings).to contain_exactly(start_with("frames: is not a setting"), start_with("service: cannot be read"),
                                        start_with('max_frames: "[]" is ignored'))
  end

  it "finds the service, env and version where Datadog and OpenTelemetry keep them" do
    attributes = { "OTEL_RESOURCE_ATTRIBUTES" => "service.name=a%20b,deployment.environment=qa,service.version=2" }
    expect(settings(attributes).tags).to eq("service" => "a b", "env" => "qa", "version" => "2")
    expect(settings(attributes.merge("DD_TAGS" => "service:c")).tags).to eq("service" => "c")
    expect(settings({ "DD_TAGS" => "service:c", "OTEL_SERVICE_NAME" => "d" }).service).to eq("d")
    expect(settings({ "OTEL_SERVICE_NAME" => "d", "DD_SERVICE" => "e" }).service).to eq("e")
    expect(settings({}).service).to eq(File.basename($PROGRAM_NAME, ".*"))
  end

  it "makes exact allocation imply allocation, and heap need it" do
    expect(settings({}, allocation_exact: true, heap_enabled: true).sampling)
      .to include(allocation_enabled: true, heap_enabled: true)
    expect(settings({ "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "1" }).sampling).to include(heap_enabled: false)
    expect(warnings).to contain_exactly(include("HEAP_ENABLED needs DD_PROFILING_ALLOCATION_ENABLED"))
  end

  it "shows no secret, in a warning or when inspected" do
    chosen = settings({ "DD_API_KEY" => "s3cret\u00e9", "DD_PROFILING_PYROSCOPE_URL" => "htp://me:s3cret@host",
                        "DD_TRACE_AGENT_URL" => "https://me:s3cret@host/?token=s3cret",
                        "DD_TAGS" => "git.repository_url:https://me:s3cret@git.test/a" })
    expect(warnings.size).to eq(2)
    expect([warnings, chosen, chosen[:agent_url], chosen.tags].inspect).not_to include("s3cret")
  end

  it "is enabled only by a value that means true" do
    enabled = ["true", "\"Yes\"\r", "false", "", nil].map do |text|
      SettingsHelpers::Settings.enabled?({ "DD_PROFILING_ENABLED" => text })
    end
    expect(enabled).to eq([true, true, false, false, false])
  end

  it "loads no gem, so that it can run ahead of Bundler" do
    child = run_ruby(<<~RUBY, env: { "DD_PROFILING_PYROSCOPE_URL" => "http://me:pw@127.0.0.1:1" })
      before = $LOADED_FEATURES.dup
      require "datadog_profiling/settings"
      require "datadog_profiling/process_info"
      module DatadogProfiling
        settings = Settings.new(agent_port: 1)
        [settings.sampling, settings.export, ProcessInfo.current(settings)]
      end
      print ($LOADED_FEATURES - before).grep_v(/datadog_profiling/).join(" ")
    RUBY
    expect(child.stdout).to be_empty
  end
end
