# frozen_string_literal: true

require_relative "backend"
require_relative "pprof"

# The JSON of one OTLP request, with the names of profiles.proto as its keys, held to the rules in that file.
class OtlpProfiles
  include Backend::Rules

  TABLES = %i[mapping location function string attribute stack link].freeze

  # `samples` has Pprof::Samples by sample type, and `periods` has the period with its type. A sample's link is among
  # its labels, as "link".
  attr_reader :resource, :samples, :periods

  # The block turns an ID into hex digits, since writers of JSON differ in that.
  def initialize(message, &hex)
    @hex = hex
    @tables = TABLES.to_h { |name| [name, message[:dictionary][:"#{name}_table"]] }
    @used = TABLES.to_h { |name| [name, { 0 => true }] }
    @periods = {}
    read(message[:resource_profiles].first)
    check_tables
  end

  private

  def read(profiles)
    @resource = pairs(profiles[:resource].fetch(:attributes, []))
    @samples = unique(profiles[:scope_profiles].first.fetch(:profiles, []).map { |profile| read_profile(profile) })
  end

  def read_profile(profile)
    type, _, *period_type = profile.values_at(:sample_type, :period_type).flat_map(&:values).map { at(:string, _1) }
    demand(profile[:period].to_i.positive? && profile[:time_unix_nano].to_i.positive?, "no period or time")
    demand(@hex.call(profile[:profile_id]).match?(/\A(?!0+\z)\h{32}\z/), "a bad profile ID")
    @periods[type] = [profile[:period].to_i, *period_type]
    attributes_of(profile)
    [type, read_samples(profile[:samples], type)]
  end

  def read_samples(samples, type)
    demand(samples.uniq { |sample| sample.except(:values) } == samples, "equal samples are not combined")
    Pprof::Samples.new(samples.map { |sample| read_sample(sample, type) })
  end

  def read_sample(sample, type)
    demand(sample[:values]&.size == 1, "not one value")
    labels = attributes_of(sample)
    labels["link"] = at(:link, sample[:link_index]).values_at(:trace_id, :span_id).map(&@hex) if sample[:link_index]
    stack = at(:stack, sample[:stack_index]).fetch(:location_indices, []).map { |index| frame(at(:location, index)) }
    Pprof::Sample.new(stack, { type => Integer(sample[:values].first) }, labels)
  end

  def frame(location)
    at(:mapping, location[:mapping_index])
    attributes_of(location)
    line = location[:lines].first
    names = at(:function, line[:function_index]).values_at(:name_strindex, :filename_strindex)
    Pprof::Frame.new(*names.map { |index| at(:string, index) }, line[:line].to_i)
  end

  def attributes_of(owner) = pairs(owner.fetch(:attribute_indices, []).map { |index| at(:attribute, index) })

  # The Collector moves the resource's strings to the dictionary.
  def pairs(entries) = unique(entries.map { [_1[:key] || at(:string, _1[:key_strindex]), value(_1[:value])] })

  def value(any)
    any[:string_value] || (any[:int_value] ? Integer(any[:int_value]) : at(:string, any.fetch(:string_value_strindex)))
  end

  def unique(pairs) = pairs.to_h.tap { |hash| demand(hash.size == pairs.size, "a key appears twice") }

  def at(table, index)
    @used[table][index.to_i] = true
    @tables[table].fetch(index.to_i)
  end

  def zero?(name, entry)
    return entry.values.all? { |id| @hex.call(id).match?(/\A0+\z/) } if name == :link

    entry.empty? || entry == { value: {} }
  end

  def check_tables
    @tables.each do |name, table|
      demand(zero?(name, table.first), "entry 0 of the #{name} table is not the zero value")
      demand(table.uniq.size == table.size, "the #{name} table has duplicates")
      demand(@used[name].size == table.size, "the #{name} table has unused entries")
    end
  end
end
