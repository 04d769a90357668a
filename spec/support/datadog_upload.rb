# frozen_string_literal: true

require "time"
require_relative "backend"
require_relative "pprof"

# One upload to Datadog, held to the form that Datadog's own Ruby profiler sends.
class DatadogUpload
  include Backend::Rules

  FILES = %w[metrics.json code-provenance.json profile.pprof].freeze
  TAGS = %w[language runtime runtime_engine runtime_version runtime_platform profiler_version host service runtime-id
            process_id profile_seq].freeze
  EVENT = %w[version family attachments start end tags_profiler endpoint_counts process_tags internal info].freeze
  HEADERS = { "connection" => /\Aclose\z/, "dd-evp-origin" => /\Add-trace-rb\z/, "dd-evp-origin-version" => /\A\d/,
              "user-agent" => %r{\ADDProf/\d} }.freeze
  TYPES = { "nanoseconds" => %w[cpu-time wall-time timeline],
            "count" => %w[cpu-samples alloc-samples alloc-samples-unscaled heap-live-samples exception-samples],
            "bytes" => %w[alloc-size heap-live-size alloc-space inuse-space] }.freeze
  STATES = ["had cpu", "waiting for gvl", "sleeping", "waiting", "blocked", "network", "unknown"].freeze
  NUMBERS = ["end_timestamp_ns", "span id", "local root span id", "gc gen age"].freeze
  TIME = /\A\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{9}Z\z/

  attr_reader :headers, :parts, :event, :tags

  def initialize(request)
    demand(request.target.end_with?("/profiling/v1/input", "/api/v2/profile"), "no such path")
    @headers = request.headers
    HEADERS.each { |name, form| demand(form.match?(headers[name]), "a bad #{name} header") }
    @parts = split(request.body)
    demand(parts.keys == ["event", *FILES], "the parts are #{parts.keys}")
    read_event
    read_tags
    check_profile
  end

  def profile = @profile ||= Pprof.new(parts["profile.pprof"])

  def seq = Integer(tags["profile_seq"])

  def json(name)
    tool = { "\x1f\x8b".b => "gzip", "\x28\xb5".b => "zstd" }[parts[name][0, 2]]
    JSON.parse(tool ? Open3.capture2(tool, "-dc", stdin_data: parts[name], binmode: true).first : parts[name])
  end

  private

  def split(body)
    boundary = demand(headers["content-type"][%r{\Amultipart/form-data; boundary=(\S+)\z}, 1], "not multipart")
    first, *parts, last = "\r\n#{body}".b.split("\r\n--#{boundary}")
    demand(first == "" && last == "--\r\n", "the boundaries are wrong")
    parts.to_h do |part|
      head, content = part.split("\r\n\r\n", 2)
      name, file = head.match(/^Content-Disposition: form-data; name="(.*?)"; filename="(.*?)"/).captures
      expected = name == "event" ? ["event.json", "application/json"] : [name, nil]
      demand(expected == [file, head[/^Content-Type: (\S+)/, 1]], "a bad part")
      [name, content]
    end
  end

  def read_event
    @event = JSON.parse(parts["event"])
    demand(event.values_at("version", "family", "attachments") == ["4", "ruby", FILES], "a bad event")
    demand(event.keys.sort == EVENT.sort, "the event has #{event.keys}")
    demand(event["info"].keys.sort == %w[application platform profiler runtime], "bad info")
    times = event.values_at("start", "end")
    demand(times.all?(TIME) && times == times.sort, "bad times")
  end

  def check_profile
    demand(parts["profile.pprof"].bytesize <= 10 << 20, "the profile is too large")
    demand(profile.sample_types.all? { |type, unit| TYPES[unit]&.include?(type) }, "an unknown sample type")
    demand(profile.period_type.nil? && profile.period.zero?, "it has a period")
    profile.samples.each { |sample| check_labels(sample.labels) }
  end

  def check_labels(labels)
    demand([nil, *STATES].include?(labels["state"]), "the state #{labels["state"]}")
    demand(labels.all? { |key, value| value.is_a?(Integer) == NUMBERS.include?(key) }, "a label of the wrong type")
  end

  def read_tags
    @tags = event["tags_profiler"].split(",").to_h { |tag| tag.split(":", 2) }
    demand((TAGS - tags.keys).empty? && tags.values.none?(&:empty?), "a tag is missing or empty")
  end
end
