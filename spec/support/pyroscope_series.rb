# frozen_string_literal: true

require_relative "backend"

# One profile with its labels, held to the rules and default limits of Pyroscope's strictest version.
class PyroscopeSeries
  include Backend::Rules

  NAME = /\A[A-Za-z_.][A-Za-z0-9_.]*\z/
  OF_SPANS = %w[span_id trace_id].freeze

  # `size` is what the rate limit counts. `bytes` is the pprof, if it came as one.
  attr_reader :labels, :profile, :size, :bytes

  def initialize(pairs, profile, pprof_size, bytes = nil)
    @labels = pairs.to_h
    @profile = profile
    @size = pprof_size + pairs.flatten.sum(&:bytesize)
    @bytes = bytes
    demand(labels.size == pairs.size, "a label appears twice")
    demand(labels.values_at("__name__", "service_name").all?(/./), "no name or service")
    check_header
    check_samples
  end

  # The IDs of its profile types, each with the name of its sample type.
  def types
    profile.sample_types.to_h { |type, unit| [[labels["__name__"], type, unit, *profile.period_type].join(":"), type] }
  end

  # The server splits it by the labels of its samples, and stores each group as a series.
  def groups = profile.samples.group_by { |sample| sample.labels.except(*OF_SPANS).merge(labels) }

  private

  def check_header
    demand(size <= 2 << 20, "over the burst of the rate limit")
    demand(profile.sample_types.keys.none?(/-/), "sample type contains -")
    demand(profile.period_type, "no period type")
    demand((Time.now.to_f - (profile.time_nanos / 1e9)).between?(-600, 3600), "outside the ingestion window")
  end

  def check_samples
    samples = profile.samples
    demand(samples.size <= 16_000, "too many samples")
    demand(samples.all? { |sample| sample.stack.size <= 1000 }, "too deep")
    demand(samples.all? { |sample| sample.labels.fetch("span_id", "0" * 16).match?(/\A\h{16}\z/) }, "a bad span ID")
    groups.each_key { |all| check_labels(all) }
  end

  def check_labels(all)
    demand(all.size <= 30, "too many labels")
    demand(all.keys.all?(NAME), "a bad label name in #{all.keys}")
    demand(all.values.all? { |value| value.is_a?(String) && value.bytesize <= 2048 }, "a bad label value")
    flat = all.map { |name, value| [name.tr(".", "_"), value] }.uniq
    demand(flat.to_h.size == flat.size, "two labels have one name without their dots")
  end
end
