# frozen_string_literal: true

require_relative "backend"
require_relative "pprof"
require_relative "pyroscope_series"

# One OTLP request, turned into series by the rules in Pyroscope's source.
class PyroscopeOtlp
  include Backend::Rules

  Converted = Struct.new(:sample_types, :period_type, :time_nanos, :samples)
  TABLES = { location: 2, function: 3, link: 4, attribute: 6, stack: 7 }.freeze

  attr_reader :series

  def initialize(request)
    demand(request.target == "/v1development/profiles", "no such path")
    message = Protobuf.new(request.headers["content-encoding"] == "gzip" ? Zlib.gunzip(request.body) : request.body)
    dictionary = message.messages(2).first or raise Backend::Refusal.new(500, "missing profile metadata dictionary")
    raise Backend::Refusal.new(500, "missing resource profiles") if message.messages(1).empty?

    @strings = dictionary.strings(5)
    @tables = TABLES.transform_values { |number| dictionary.messages(number) }
    @series = message.messages(1).flat_map { |resource| read_resource(resource) }
  end

  private

  def read_resource(message)
    pairs = message.messages(1).flat_map { _1.messages(1) }.map { [_1.strings(1).first, text(_1)] }.select(&:last)
    pairs += [%w[__delta__ false], %w[__otel__ true], ["service_name", pairs.to_h["service.name"]]]
    message.messages(2).flat_map { |scope| scope.messages(2) }.map { |profile| read_profile(profile, pairs) }
  end

  def read_profile(message, pairs)
    type, period_type = [1, 5].map { |number| value_type(message.messages(number).first) }
    period = message.int(6)
    name = period.zero? ? "" : period_type.first
    is_cpu = [type, period_type] == [%w[samples count], %w[cpu nanoseconds]] && period.nonzero?
    name, type, scale = is_cpu ? ["process_cpu", period_type, period] : [name, type, 1]
    samples = Pprof::Samples.new(message.messages(2).map { |sample| read_sample(sample, type.first, scale) })
    profile = Converted.new([type].to_h, period_type, message.int(3), samples)
    PyroscopeSeries.new([["__name__", name], *pairs], profile, size_as_pprof(samples))
  end

  def read_sample(message, type, scale)
    demand(message.ints(4).size == 1, "sample values length mismatch")
    attributes = message.ints(2).map { |index| @tables[:attribute].fetch(index) }
    labels = attributes.to_h { |attribute| [@strings.fetch(attribute.int(1)), text(attribute)] }.compact
    demand(!labels.key?("service.name"), "a sample would be filed under another service")
    Pprof::Sample.new(stack(message.int(1)), { type => message.ints(4).first * scale }, labels.merge(link(message)))
  end

  def link(sample)
    return {} if sample.int(3).zero?

    link = @tables[:link].fetch(sample.int(3))
    { "trace_id" => link.bytes(1).unpack1("H*"), "span_id" => link.bytes(2).unpack1("H*") }
  end

  def stack(index) = (@stacks ||= {})[index] ||= @tables[:stack].fetch(index).ints(1).map { frame(_1) }

  def frame(index)
    (@frames ||= {})[index] ||= begin
      line = @tables[:location].fetch(index).messages(3).first
      function = @tables[:function].fetch(line.int(1))
      Pprof::Frame.new(@strings.fetch(function.int(1)), @strings.fetch(function.int(3)), line.int(2))
    end
  end

  def value_type(message) = [1, 2].map { |number| @strings.fetch(message.int(number)) }

  # A number becomes text, and so a label like any other.
  def text(attribute)
    value = attribute.messages(2).first
    value.numbers.include?(3) ? value.int(3).to_s : value.strings(1).first
  end

  # Locations are numbered as they are first met, leaf first. Each sample spells out its stack.
  def size_as_pprof(samples)
    ids = Hash.new { |known, frame| known[frame] = known.size + 1 }.compare_by_identity
    size = samples.sum do |sample|
      sample.stack.sum { |frame| (ids[frame].bit_length + 6) / 7 } + (sample.labels.size * 7) + 12
    end
    size + size_of_tables(ids.keys, samples.map(&:labels))
  end

  def size_of_tables(frames, labels)
    texts = frames.flat_map { [_1.name, _1.file] } | labels.flat_map(&:flatten)
    (frames.size * 25) + texts.sum { |text| text.bytesize + 2 }
  end
end
