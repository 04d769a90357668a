# frozen_string_literal: true

# The median of some measurements, with a 95% confidence interval that assumes nothing about their distribution.
class Figure
  attr_reader :median, :low, :high

  # Pairs measurements that were taken next to each other, so that a drift of the machine cancels.
  def self.paired(first, second, &) = new(first.zip(second).map(&))

  def self.ratio(first, second) = paired(first, second) { |one, other| one.fdiv(other) }

  # What `first` adds to `second`, as a percentage of `base`.
  def self.percent(first, second, base = second)
    new(first.zip(second, base).map { |one, other, whole| 100.0 * (one - other) / whole })
  end

  def initialize(values)
    sorted = values.sort
    @single = sorted.one?
    @median = (sorted[sorted.size / 2] + sorted[(sorted.size - 1) / 2]) / 2.0
    rank = [((sorted.size - (1.96 * Math.sqrt(sorted.size))) / 2).floor - 1, 0].max
    @low = sorted[rank]
    @high = sorted[-1 - rank]
  end

  def format_as(pattern)
    return format(pattern, median) if @single

    number = pattern[/%[^a-z]*[a-z]/]
    "#{format(pattern, median)} (#{format(number, low)} to #{format(number, high)})"
  end
end
