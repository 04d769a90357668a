# frozen_string_literal: true

require "json"
require "open3"
require "zlib"
require_relative "protobuf"

# A strict reader of pprof that shares no code with the gem. It raises on whatever profile.proto forbids.
class Pprof
  Malformed = Protobuf::Malformed
  METADATA = "#datadog-profiling "

  Frame = Struct.new(:name, :file, :line)

  # `stack` is leaf first. `values` is keyed by sample type and `labels` by name.
  Sample = Struct.new(:stack, :values, :labels) do # rubocop:disable Lint/StructNewOverride
    def names = stack.map(&:name)

    def leaf = stack.first
  end

  # A list of samples that can be narrowed and summed. Patterns are matched with `===`.
  class Samples
    include Enumerable

    def initialize(samples) = @samples = samples

    def each(&) = @samples.each(&)

    def size = @samples.size

    def empty? = @samples.empty?

    def select(&) = Samples.new(@samples.select(&))

    def reject(&) = Samples.new(@samples.reject(&))

    # Those with a frame of this name anywhere in the stack.
    def under(name) = select { |sample| sample.names.any?(name) }

    def at_leaf(name) = select { |sample| sample.names.first(1).any?(name) }

    def labelled(labels) = select { |sample| labels.all? { |key, value| [sample.labels[key]].any?(value) } }

    def total(type = "cpu-time") = sum { |sample| sample.values.fetch(type) }

    # Nonzero totals by the value of a label, with nil for the samples that lack it.
    def by_label(key, type = "cpu-time")
      totals = Hash.new(0)
      each { |sample| totals[sample.labels[key]] += sample.values.fetch(type) }
      totals.reject { |_, total| total.zero? }
    end

    def inspect = "#<#{size} samples>"
  end

  def self.read(path) = new(File.binread(path))

  # `sample_types` maps each type to its unit, in order. `encoding` is :none, :gzip or :zstd.
  attr_reader :encoding, :strings, :sample_types, :default_sample_type, :period_type, :period, :time_nanos,
              :duration_nanos, :comments, :samples

  def initialize(bytes)
    message = Protobuf.new(decompress(bytes.b))
    @strings = message.strings(6)
    raise Malformed, "string 0 is not empty" unless @strings.first == ""

    read_header(message)
    locations = read_locations(message)
    @samples = Samples.new(message.messages(2).map { |sample| read_sample(sample, locations) })
  end

  # The JSON of the gem's own comment, with symbols as keys.
  def metadata
    comment = comments.find { |text| text.start_with?(METADATA) }
    comment && JSON.parse(comment.delete_prefix(METADATA), symbolize_names: true)
  end

  def inspect = "#<Pprof #{sample_types.keys.join(", ")}: #{samples.size} samples>"

  private

  def decompress(bytes)
    @encoding = { "\x1f\x8b".b => :gzip, "\x28\xb5".b => :zstd }.fetch(bytes[0, 2], :none)
    return bytes if @encoding == :none
    return Zlib.gunzip(bytes) if @encoding == :gzip

    plain, status = Open3.capture2("zstd", "-dc", stdin_data: bytes, binmode: true)
    status.success? ? plain : raise(Malformed, "zstd refused it")
  end

  def read_header(message)
    @sample_types = unique(message.messages(1).map { |type| value_type(type) }, "sample type")
    @time_nanos, @duration_nanos, @period = [9, 10, 12].map { |number| message.int(number) }
    @period_type = message.messages(11).last&.then { |type| value_type(type) }
    @comments = message.ints(13).map { |index| string(index) }
    @default_sample_type = string(message.int(14))
    return if @default_sample_type.empty? || @sample_types.key?(@default_sample_type)

    raise Malformed, "the default sample type is not a sample type"
  end

  def read_locations(message)
    mappings = table(message.messages(3), "mapping") { true }
    functions = table(message.messages(5), "function") { |entry| [2, 4, 3].map { |field| string(entry.int(field)) } }
    table(message.messages(4), "location") do |location|
      resolve(mappings, location.uint(2), "mapping") unless location.uint(2).zero?
      location.messages(4).map do |line|
        name, file = resolve(functions, line.uint(1), "function")
        Frame.new(name, file, line.int(2))
      end
    end
  end

  def read_sample(sample, locations)
    values = sample.ints(2)
    raise Malformed, "#{values.size} values for #{sample_types.size} types" unless values.size == sample_types.size

    Sample.new(sample.uints(1).flat_map { |id| resolve(locations, id, "location") },
               sample_types.keys.zip(values).to_h,
               unique(sample.messages(3).map { |label| read_label(label) }, "label"))
  end

  def read_label(label)
    key = string(label.int(1))
    raise Malformed, "the label key #{key.inspect} is reserved" if key.empty? || key.start_with?("pprof::")
    return [key, label.int(3)] if label.int(2).zero?
    raise Malformed, "the label #{key} is both text and a number" unless label.int(3).zero?

    [key, string(label.int(2))]
  end

  def value_type(message) = [string(message.int(1)), string(message.int(2))]

  def string(index) = (@strings[index] unless index.negative?) || raise(Malformed, "no string #{index}")

  def table(entries, what)
    raise Malformed, "a #{what} has the ID 0" if entries.any? { |entry| entry.uint(1).zero? }

    unique(entries.map { |entry| [entry.uint(1), yield(entry)] }, what)
  end

  def unique(pairs, what)
    pairs.to_h.tap { |hash| raise Malformed, "a #{what} appears twice" unless hash.size == pairs.size }
  end

  def resolve(table, id, what) = table.fetch(id) { raise Malformed, "no #{what} #{id}" }
end
