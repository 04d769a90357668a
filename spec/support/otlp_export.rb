# frozen_string_literal: true

require_relative "otlp_profiles"
require_relative "tools"

# One OTLP request, decoded by OpenTelemetry's own Python package.
class OtlpExport < OtlpProfiles
  DECODE = <<~PYTHON
    import sys
    from google.protobuf.json_format import MessageToJson
    from opentelemetry.proto.collector.profiles.v1development.profiles_service_pb2 import ExportProfilesServiceRequest
    request = ExportProfilesServiceRequest.FromString(sys.stdin.buffer.read())
    size = request.ByteSize()
    request.DiscardUnknownFields()
    assert request.ByteSize() == size, "it has fields that this layout lacks"
    print(MessageToJson(request, preserving_proto_field_name=True, indent=None))
  PYTHON

  attr_reader :headers

  def initialize(request)
    @headers = request.headers
    demand(request.target == "/v1development/profiles", "no such path")
    demand(headers["content-type"] == "application/x-protobuf", "not protobuf")
    message = decode(headers["content-encoding"] == "gzip" ? Zlib.gunzip(request.body) : request.body)
    sizes = message[:dictionary][:link_table].first.values_at(:trace_id, :span_id).map { |id| id.unpack1("m").size }
    demand(sizes == [16, 8], "the zero link has IDs of other sizes")
    super(message) { |id| id.unpack1("m").unpack1("H*") }
  end

  private

  def decode(body)
    json, error, status = Open3.capture3(Tools.otlp_python, "-c", DECODE, stdin_data: body, binmode: true)
    demand(status.success?, error)
    JSON.parse(json, symbolize_names: true)
  end
end
