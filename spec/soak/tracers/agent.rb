# frozen_string_literal: true

require "msgpack"

# A Datadog agent for the real tracer and this gem together.
class TracingAgent
  # The rules for a request, which depend on its path.
  module AnyUpload
    def self.new(request)
      return DatadogUpload.new(request) if request.target.start_with?("/profiling")

      request.target.end_with?("/traces") ? MessagePack.unpack(request.body).flatten : []
    end
  end

  # The tracer has nobody else to call.
  QUIET = { "DD_INSTRUMENTATION_TELEMETRY_ENABLED" => "false", "DD_REMOTE_CONFIGURATION_ENABLED" => "false",
            "DD_TRACE_STARTUP_LOGS" => "false", "DD_CRASHTRACKING_ENABLED" => "false" }.freeze

  attr_reader :backend

  def initialize(**options)
    @backend = Backend.new(AnyUpload, **options)
  end

  def env = { "DD_TRACE_AGENT_URL" => backend.url, **QUIET }

  def profiles = backend.uploads.grep(DatadogUpload)

  def samples = Pprof::Samples.new(profiles.flat_map { _1.profile.samples.to_a })

  def spans = backend.uploads.grep(Array).flatten

  # The ID of a span that the tracer has sent, as a label of pprof has it.
  def span_id(resource) = [spans.find { _1["resource"] == resource }.fetch("span_id")].pack("Q").unpack1("q")
end
