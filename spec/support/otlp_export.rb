# frozen_string_literal: true

require_relative "backend"
require_relative "pprof"
require_relative "tools"

# One OTLP request, decoded by OpenTelemetry's own Python package and held to the rules in profiles.proto.
class OtlpExport
  include Backend::Rules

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
  ZEROS = { mapping: {}, location: {}, function: {}, string: "", attribute: {}, stack: {},
            link: { trace_id: ["\0" * 16].pack("m0"), span_id: ["\0" * 8].pack("m0") } }.freeze

  # `samples` has Pprof::Samples by sample type. A sample's link is among its labels, as "link".
  attr_reader :headers, :resource, :samples

  def initialize(request)
    @headers = request.headers
    demand(request.target == "/v1development/profiles", "no such path")
    demand(headers["content-type"] == "application/x-protobuf", "not protobuf")
    message = decode(headers["content-encoding"] == "gzip" ? Zlib.gunzip(request.body) : request.body)
    @tables = ZEROS.to_h { |name, _| [name, message[:dictionary][:"#{name}_table"]] }
    @used = ZEROS.transform_values { { 0 => true } }
    read(message[:resource_profiles].first)
    check_tables
  end

  private

  def decode(body)
    json, error, status = Open3.capture3(Tools.otlp_python, "-c", DECODE, stdin_data: body, binmode: true)
    demand(status.success?, error)
    JSON.parse(json, symbolize_names: true)
  end

  def read(profiles)
    @resource = unique(profiles[:resource][:attributes].map { |pair| [pair[:key], value(pair[:value])] })
    @samples = unique(profiles[:scope_profiles].first[:profiles].map { |profile| read_profile(profile) })
  end

  def read_profile(profile)
    type, = [profile[:sample_type], profile[:period_type]].flat_map(&:values).map { |index| at(:string, index) }
    demand(profile[:period].to_i.positive? && profile[:time_unix_nano].to_i.positive?, "no period or time")
    demand(profile[:profile_id].unpack1("m").match?(/\A(?!\0+\z).{16}\z/mn), "a bad profile ID")
    [type, read_samples(profile[:samples], type)]
  end

  def read_samples(samples, type)
    demand(samples.uniq { |sample| sample.except(:values) } == samples, "equal samples are not combined")
    Pprof::Samples.new(samples.map { |sample| read_sample(sample, type) })
  end

  def read_sample(sample, type)
    demand(sample[:values]&.size == 1, "not one value")
    labels = attributes(sample)
    link = sample[:link_index] && at(:link, sample[:link_index])
    labels["link"] = link.values_at(:trace_id, :span_id).map { |id| id.unpack1("m").unpack1("H*") } if link
    stack = at(:stack, sample[:stack_index]).fetch(:location_indices, []).map { |index| frame(at(:location, index)) }
    Pprof::Sample.new(stack, { type => Integer(sample[:values].first) }, labels)
  end

  def frame(location)
    at(:mapping, location[:mapping_index])
    attributes(location)
    line = location[:lines].first
    names = at(:function, line[:function_index]).values_at(:name_strindex, :filename_strindex)
    Pprof::Frame.new(*names.map { |index| at(:string, index) }, line[:line].to_i)
  end

  def attributes(owner)
    entries = owner.fetch(:attribute_indices, []).map { |index| at(:attribute, index) }
    unique(entries.map { |entry| [at(:string, entry[:key_strindex]), value(entry[:value])] })
  end

  def value(any) = any[:string_value] || Integer(any[:int_value])

  def unique(pairs) = pairs.to_h.tap { |hash| demand(hash.size == pairs.size, "a key appears twice") }

  def at(table, index)
    @used[table][index.to_i] = true
    @tables[table].fetch(index.to_i)
  end

  def check_tables
    @tables.each do |name, table|
      demand(table.first == ZEROS[name], "entry 0 of the #{name} table is not the zero value")
      demand(table.uniq.size == table.size, "the #{name} table has duplicates")
      demand(@used[name].size == table.size, "the #{name} table has unused entries")
    end
  end
end
