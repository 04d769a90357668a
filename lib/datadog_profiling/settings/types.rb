# frozen_string_literal: true

require_relative "enabled"
require_relative "url"

module DatadogProfiling
  class Settings
    # The kinds of value that settings have, each with the way to read it as people type it.
    module Types
      # `reader` turns cleaned text into a value, or into nil if it makes no sense. A secret is never shown.
      Type = Struct.new(:description, :reader, :secret)

      NUMBER = /\A\+?(?<digits>\d[\d_]{0,19}(?:\.\d{0,19})?|\.\d{1,19})\s*(?<unit>[a-z%]*)\z/
      SECONDS = { "" => 1, "ms" => 0.001, "s" => 1, "sec" => 1, "second" => 1, "seconds" => 1,
                  "m" => 60, "min" => 60, "minute" => 60, "minutes" => 60, "h" => 3600 }.freeze
      MILLISECONDS = { "" => 1, "ms" => 1, "s" => 1000 }.freeze
      BYTES = %w[k m g t].each.with_index(1).with_object({ "" => 1, "b" => 1 }) do |(prefix, power), units|
        units[prefix] = units["#{prefix}b"] = units["#{prefix}i"] = units["#{prefix}ib"] = 1024**power
      end.freeze
      HEADER_NAME = /\A[\w!#$%&'*+.^`|~-]+\z/
      HEADER_VALUE = /\A[\x20-\x7e]*\z/

      class << self
        def integer(range)
          word("a whole number from #{range.min} to #{range.max}") do |text|
            value = number(text, { "" => 1 }, range)
            value.to_i if value && (value % 1).zero?
          end
        end

        def seconds(range)
          word("seconds from #{range.begin} to #{range.end}") { |text| number(text, SECONDS, range) }
        end

        def milliseconds(range)
          word("milliseconds from #{range.begin} to #{range.end}") { |text| number(text, MILLISECONDS, range) }
        end

        def choice(*choices)
          word(choices.join(" or ")) { |text| text if choices.include?(text) }
        end

        private

        def word(description)
          Type.new(description, ->(typed) { yield Settings.word(typed) })
        end

        def text(description, secret: false)
          Type.new(description, ->(typed) { yield typed.scrub }, secret)
        end

        def number(text, units, range)
          match = NUMBER.match(text)
          scale = match && units[match[:unit]] or return
          value = match[:digits].delete("_").to_f * scale
          value if range.cover?(value)
        end

        # Splits a list into keys and values at the first `separator` of each item.
        def pairs(items, separator)
          items.map { |item| Settings.clean(item) }.reject(&:empty?).to_h do |item|
            item.partition(separator).values_at(0, 2).map { |part| Settings.clean(part) }
          end
        end

        def tags(pairs)
          pairs.reject { |key, value| key.empty? || value.empty? }
        end
      end

      BOOLEAN = word("true or false") { |text| BOOLEANS[text] }
      PERCENTAGE = word("a percentage above 0, up to 20") do |text|
        number(text, { "" => 1, "%" => 1 }, 0..20)&.nonzero?
      end
      SIZE = word("a size such as 500MB, or 0") { |text| number(text, BYTES, 0..(2**62))&.ceil }
      COMPRESSION = word("none, gzip, gzip-1 to gzip-9, zstd, or zstd-1 to zstd-22") do |text|
        text[/\A(?:none|gzip(?:-[1-9])?|zstd(?:-(?:[1-9]|1\d|2[0-2]))?)\z/]
      end
      HOST = word("a host name or address") { |text| Url.host(text) }
      SITE = word("a site such as datadoghq.com") do |text|
        site = text.sub(%r{\Ahttps?://}, "").delete_prefix("app.").delete_suffix("/")
        site if site.match?(Url::HOST_NAME) && Url.host("intake.profile.#{site}")
      end

      TEXT = text("text") { |text| text unless text.match?(/[[:cntrl:]]/) }
      SECRET = text("text", secret: true, &:itself)
      HEADER = text("ASCII text") { |text| text[HEADER_VALUE] }
      SECRET_HEADER = text("ASCII text", secret: true) { |text| text[HEADER_VALUE] }
      URL = text("an http or https URL") { |text| Url.parse(text) }
      # Only scp's spelling has a user that is no secret.
      REPOSITORY = text("a repository URL") { |text| text.sub(%r{://.*@}m, "://")[/\A[^?#[:cntrl:]]+/] }

      # A socket reads as its path, which is a String.
      AGENT_URL = text("an http, https or unix URL") do |text|
        text.match?(/\Aunix:/i) ? text[%r{\Aunix:/*(/[^/\0][^\0]*?)/?\z}i, 1] : Url.parse(text)
      end

      # A relative path is fixed at once, because a daemon changes its working folder.
      PATH = Type.new("a path", ->(text) { File.expand_path(text) })

      TAGS = text("key:value pairs") do |text|
        found = tags(pairs(text.include?(",") ? text.split(",") : text.split, /[:=]/))
        found unless found.empty?
      end
      ATTRIBUTES = text("key=value pairs") do |text|
        found = tags(pairs(text.split(","), /[:=]/)).transform_values { |value| Url.unescape(value) }
        found unless found.empty?
      end
      HEADERS = text("name=value pairs", secret: true) do |text|
        headers = pairs(text.split(","), "=").transform_values { |value| Url.unescape(value) }
        headers if headers.all? { |name, value| name.match?(HEADER_NAME) && value.match?(HEADER_VALUE) }
      end
    end
  end
end
