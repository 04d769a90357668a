# frozen_string_literal: true

# Compares data with what a release gave, where only new keys of a hash may differ.
module Additions
  # A sentence for each place where `now` breaks with `was`. A class or a pattern in `was` stands for its matches.
  def breaks(was, now, at = "")
    case [was, now]
    in [Hash, Hash]
      was.flat_map { |key, value| now.key?(key) ? breaks(value, now[key], "#{at}/#{key}") : "#{at}/#{key} is gone" }
    in [Array, Array] if was.size == now.size
      was.each_index.flat_map { |index| breaks(was[index], now[index], "#{at}/#{index}") }
    in [Float, Numeric] if (was - now).abs <= was.abs * 1e-12 then []
    in [_, ^was] then []
    else ["#{at} was #{was.inspect} and is #{now.inspect}"]
    end
  end
end
