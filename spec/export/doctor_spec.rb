# frozen_string_literal: true

RSpec.describe "datadog-profiling doctor" do
  def doctor(env, *arguments)
    run_command(RbConfig.ruby, File.join(RubyProcess::ROOT, "exe/datadog-profiling"), "doctor", *arguments,
                env:, check: false)
  end

  it "shows the mode, the settings with their origins, and that each destination answers" do
    agent = Backend.new(DatadogUpload, script: [[200, {}, '{"version":"7.60.1"}']])
    pyroscope = Backend.new(PyroscopePush)
    otlp = Backend.new(PyroscopeOtlp)
    run = doctor({ "DD_PROFILING_ENABLED" => "yes", "DD_PROFILING_UPLOAD_PERIOD" => "2m", "DD_API_KEY" => "s3cret",
                   "DD_TRACE_AGENT_URL" => agent.url, "DD_PROFILING_TIMELINE_ENABLED" => "true",
                   "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => otlp.url, "OTEL_EXPORTER_OTLP_HEADERS" => "key=s3cret",
                   "DD_PROFILING_PYROSCOPE_URL" => pyroscope.url("me:s3cret@127.0.0.1") })

    expect(run.stdout).to match(/^  mode +(signal|safe-point|fallback): /)
      .and match(/^  upload_period +120 +DD_PROFILING_UPLOAD_PERIOD$/)
      .and match(/^  api_key +\(hidden\) +DD_API_KEY$/)
      .and match(/not needed here +DD_PROFILING_TIMELINE_ENABLED$/)
      .and include("version 7.60.1", "No problems found.")
    expect(run.stdout.scan(/^  ok  /).size).to eq(4)
    expect(run.stdout + run.stderr).not_to include("s3cret")
    expect([run.status.exitstatus, Dir.children(run.output_dir), pyroscope.uploads]).to eq([0, [], []])
  end

  it "says so where OTLP gets another service" do
    env = { "OTEL_EXPORTER_OTLP_PROFILES_ENDPOINT" => Backend.new(PyroscopeOtlp).url, "DD_TAGS" => "service:shop",
            "OTEL_RESOURCE_ATTRIBUTES" => "service.name=store" }

    expect([env, env.merge("DD_SERVICE" => "mall")].map { doctor(_1).stdout[/^  service +(.*)/, 1] })
      .to eq(["shop, but store over OTLP", "mall"])
  end

  it "fails, with the cause, for what is wrong" do
    run = doctor({ "DD_TRACE_AGENT_URL" => Backend.new(nil, listening: false).url,
                   "DD_PROFILING_PYROSCOPE_URL" => Backend.new(nil, script: [401]).url,
                   "DD_PROFILING_OUTPUT_DIR" => scratch_file("file", ""),
                   "DD_PROFILING_MAX_FRAMES" => "many", "DD_PROFILING_ALLOCATIONS_ENABLED" => "true",
                   "DD_PROFILING_HEAP_ENABLED" => "true" })

    expect(run.stdout.scan(/^  FAILED.*/))
      .to match([include("a file is in the place"), include("401 Unauthorized"), include("Connection refused")])
    expect(run.stdout).to include('DD_PROFILING_MAX_FRAMES="many" is ignored',
                                  "Did you mean DD_PROFILING_ALLOCATION_ENABLED?",
                                  "Did you mean DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED?")
    expect(run.status.exitstatus).to eq(1)
  end

  it "lists defaults on request, and refuses other arguments" do
    expect(doctor({}, "--all").stdout).to match(/^  max_frames +400 +default$/)
    expect(doctor({}, "--help").stdout).to start_with("Usage:")
    expect(doctor({}, "--fix")).to have_attributes(status: have_attributes(exitstatus: 2), stderr: include("--fix"))
  end
end
