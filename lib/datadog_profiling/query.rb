# frozen_string_literal: true

module DatadogProfiling
  # Turns the options that Profile#top and the commands share into the plain data that the extension takes.
  module Query
    GROUPINGS = %w[method line file gem endpoint thread retainer].freeze
    OPERATIONS = %w[query host view require operation].freeze
    SORTS = %w[self total].freeze
    FILTERS = %i[endpoint request labels without_labels from to focus ignore app_root].freeze
    MAX_INTEGER = (2**63) - 1

    class << self
      def top(type: nil, by: :method, app: false, sort: :self, **rest)
        raise ArgumentError, "cannot sort by #{sort.inspect}, only by self or total" unless SORTS.include?(sort.to_s)

        { type: type&.to_s, by: grouping(by), app: app ? true : false, sort:, limit: limit(rest.fetch(:limit, 20)),
          selection: selection(**rest.except(:limit)), unknown_kind: (refusal(by) unless known?(by)) }
      end

      # Any other word may be a kind of operation of the application's own, which only the profiles can tell.
      def grouping(by)
        case (word = by.to_s)
        when *GROUPINGS then word
        when "operation" then { operation: nil }
        when /\Alabel:./ then { label: word.delete_prefix("label:") }
        else { operation: word.delete_prefix("operation:") }
        end
      end

      def known?(by) = (GROUPINGS + OPERATIONS).include?(by.to_s) || by.to_s.match?(/\A(label|operation):./)

      def refusal(by)
        "cannot group by #{by.inspect}, only by #{[*GROUPINGS, *OPERATIONS].join(", ")}, " \
          "a kind of operation that the profiles have, or label:KEY"
      end

      def limit(rows)
        return if rows.nil?
        raise ArgumentError, "the limit must be a positive integer" unless rows.is_a?(Integer) && rows.positive?

        [rows, MAX_INTEGER].min
      end

      def selection(**filters)
        unknown = filters.keys - FILTERS
        raise ArgumentError, "unknown keyword: #{unknown.map(&:inspect).join(", ")}" unless unknown.empty?

        { labels: wanted_labels(filters), without_labels: labels(filters[:without_labels]),
          from: moment(filters[:from]), to: moment(filters[:to]), request: filters[:request]&.to_s,
          focus: pattern(filters[:focus]), ignore: pattern(filters[:ignore]), app_root: filters[:app_root]&.to_s }
      end

      private

      def wanted_labels(filters)
        labels(filters[:labels]).merge(labels("trace endpoint" => filters[:endpoint])) { |_, a, b| a | b }
      end

      def labels(hash) = hash.to_h.compact.to_h { |key, values| [key.to_s, Array(values).map(&:to_s)] }

      def moment(value)
        case value
        when nil then nil
        when Time then { epoch_ns: nanoseconds(value) }
        when Numeric then { elapsed_ns: nanoseconds(value) }
        else raise ArgumentError, "#{value.inspect} is neither a Time nor a number of seconds"
        end
      end

      def nanoseconds(seconds) = (seconds.to_r * 1_000_000_000).round.clamp(-MAX_INTEGER, MAX_INTEGER)

      def pattern(value) = value.is_a?(Regexp) ? "#{"(?i)" if value.casefold?}#{value.source}" : value&.to_s
    end
  end
  private_constant :Query
end
