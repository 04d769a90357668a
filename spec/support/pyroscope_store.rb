# frozen_string_literal: true

require_relative "pyroscope_otlp"
require_relative "pyroscope_push"

# What a Pyroscope server keeps, for a Backend. Like the real one, it takes or refuses each profile of a request on its
# own, and answers with one status for all.
class PyroscopeStore
  RATE_LIMIT = "push rate limit (4.0 MiB) exceeded"
  SERIES_LIMIT = "Maximum active series limit exceeded"

  # `over_rate` is given the name of each profile, and says whether other senders have used the rate limit up just then.
  def initialize(max_series: 5000, over_rate: ->(_name) { false })
    @max_series = max_series
    @over_rate = over_rate
    @series = Hash.new { |all, key| all[key] = [] }
  end

  def call(request)
    upload = (request.target.end_with?(PyroscopePush::PATH) ? PyroscopePush : PyroscopeOtlp).new(request)
    errors = upload.series.filter_map { |one| @over_rate.call(one.labels["__name__"]) ? RATE_LIMIT : keep(one) }
    errors.empty? ? upload : raise(Backend::Refusal.new(429, errors.join("; ")))
  end

  # The samples of one profile type, with the labels of their series. The ID is the key of their value.
  def samples(id) = Pprof::Samples.new(@series.select { |(type, _), _| type == id }.values.flatten)

  # By the ID of the profile type.
  def totals = @series.keys.map(&:first).uniq.to_h { |id| [id, samples(id).total(id)] }

  private

  # The groups before the one that meets the limit stay.
  def keep(series)
    series.groups.to_a.product(series.types.to_a) do |(labels, samples), (id, type)|
      return SERIES_LIMIT if @series.size >= @max_series && !@series.key?([id, labels])

      @series[[id, labels]] += samples.map do |sample|
        Pprof::Sample.new(sample.stack, { id => sample.values[type] }, sample.labels.merge(labels))
      end
    end
    nil
  end
end
