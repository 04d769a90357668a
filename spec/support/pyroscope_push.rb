# frozen_string_literal: true

require_relative "backend"
require_relative "pprof"

# One push to Pyroscope, held to the rules and default limits of its strictest version.
class PyroscopePush
  include Backend::Rules

  Series = Struct.new(:labels, :bytes, :profile)
  NAME = /\A[A-Za-z_][A-Za-z0-9_]*\z/

  attr_reader :headers, :series

  def initialize(request)
    @headers = request.headers
    demand(request.target.end_with?("/push.v1.PusherService/Push"), "no such path")
    demand(headers["content-type"] == "application/proto", "not Connect's protobuf")
    @series = Protobuf.new(request.body).messages(1).map { |message| read_series(message) }
    check_size
    series.each do |one|
      check_header(one.profile)
      check_samples(one.profile.samples, one.labels)
    end
  end

  # By the ID of the profile type.
  def types
    series.flat_map do |one|
      one.profile.sample_types.map { |type| [[one.labels["__name__"], type, one.profile.period_type].join(":"), one] }
    end.to_h
  end

  private

  def read_series(message)
    pairs = message.messages(1).map { |pair| [pair.strings(1).first, pair.strings(2).first] }
    demand(pairs.to_h.size == pairs.size, "a label appears twice")
    demand(pairs.to_h.values_at("__name__", "service_name").all?, "no name or service")
    bytes = message.messages(2).first.bytes(1)
    Series.new(pairs.to_h, bytes, Pprof.new(bytes))
  end

  def check_size
    demand(series.any?, "no profiles received")
    sizes = series.map { |one| (one.profile.encoding == :gzip ? Zlib.gunzip(one.bytes) : one.bytes).bytesize }
    demand(sizes.sum <= 2_000_000, "over the burst of the rate limit")
  end

  def check_header(profile)
    demand(profile.encoding != :zstd, "zstd")
    demand(profile.sample_types.keys.none?(/-/), "sample type contains -")
    demand(profile.period_type, "no period type")
    demand((Time.now.to_f - (profile.time_nanos / 1e9)).between?(-600, 3600), "outside the ingestion window")
  end

  def check_samples(samples, labels)
    demand(samples.size <= 16_000, "too many samples")
    demand(samples.all? { |sample| sample.stack.size <= 1000 }, "too deep")
    samples.map(&:labels).uniq.each { |own| check_labels(labels.merge(own)) }
  end

  def check_labels(labels)
    demand(labels.size <= 30, "too many labels")
    demand(labels.keys.all?(NAME), "a bad label name in #{labels.keys}")
    demand(labels.values.all? { |value| value.is_a?(String) && value.bytesize <= 2048 }, "a bad label value")
    demand(labels.fetch("span_id", "0" * 16).match?(/\A\h{16}\z/), "a bad span ID")
  end
end
