# frozen_string_literal: true

require "json"

# Writes pprof whose contents an example chooses, for an application in /app.
class ProfileWriter
  TYPES = [%w[cpu-time nanoseconds], %w[cpu-samples count], %w[wall-time nanoseconds], %w[heap-live-size bytes]].freeze
  OPERATION_TYPES = [%w[operation-count count], %w[operation-time nanoseconds], %w[operation-self-time nanoseconds],
                     %w[operation-delay nanoseconds], %w[operation-requests count]].freeze
  START = Time.utc(2030, 1, 31, 9)

  # Each of `more_types` is a name and a unit. `add` takes their values as `more`.
  def initialize(second: 0, more_types: [], **metadata)
    @more_types = more_types
    @start_ns = (START.to_i + second) * (10**9)
    @metadata = { format: 1, process: { runtime_id: "a", pid: 7, app_root: "/app", service: "shop" }, **metadata }
    @strings = Hash.new { |table, text| table[text] = table.size }.merge!("" => 0)
    @frames = Hash.new { |table, frame| table[frame] = table.size + 1 }
    @samples = []
  end

  # Frames go root first, as [name, file, line], with a 0 after that for a C method. Times are in milliseconds, and
  # `at` is when the sample ended.
  def add(*frames, cpu: 0, wall: cpu, heap: 0, at: nil, more: [], labels: {})
    labels = labels.merge("end_timestamp_ns" => @start_ns + (at * (10**6))) if at
    sample(frames, [cpu * (10**6), cpu / 10, wall * (10**6), heap, *more], labels)
  end

  # The operations of one request. The metadata must have `counts_operations`.
  def add_operations(*frames, count:, time:, labels:)
    sample(frames, [*[0] * (TYPES + @more_types).size, count, time * (10**6), time * (10**6), 0, 1], labels)
  end

  def to_s
    types = sample_types.map { |type, unit| message(1 => @strings[type], 2 => @strings[unit]) }
    locations = @frames.map { |(_, _, line), id| message(1 => id, 4 => message(1 => id, 2 => line)) }
    functions = @frames.map do |(name, file, _, first_line), id|
      message(1 => id, 2 => @strings[name], 4 => @strings[file], 5 => first_line || 1)
    end
    comment = @strings["#datadog-profiling #{JSON.generate(@metadata)}"]
    message(1 => types, 2 => @samples, 4 => locations, 5 => functions, 6 => @strings.keys, 9 => @start_ns,
            10 => 10 * (10**9), 13 => comment)
  end

  private

  def sample_types = TYPES + @more_types + (@metadata[:counts_operations] ? OPERATION_TYPES : [])

  def sample(frames, values, labels)
    @samples << message(1 => frames.reverse.map { |frame| @frames[frame] },
                        2 => values.fill(0, values.size...sample_types.size),
                        3 => labels.map { |key, value| label(key, value) })
    self
  end

  def label(key, value)
    message(1 => @strings[key], **(value.is_a?(Integer) ? { 3 => value } : { 2 => @strings[value] }))
  end

  def message(fields)
    fields.flat_map do |tag, values|
      Array(values).map do |value|
        next varint(tag << 3) + varint(value) if value.is_a?(Integer)

        varint((tag << 3) | 2) + varint(value.bytesize) + value.b
      end
    end.join
  end

  def varint(number)
    *low, high = number.digits(128)
    [*low.map { |digit| digit | 128 }, high].pack("C*")
  end
end
