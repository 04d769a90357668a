# frozen_string_literal: true

class Order < ActiveRecord::Base
  has_many :items

  def total = items.sum(&:cents)

  # Work for the CPU alone.
  def checksum(rounds) = (1..rounds).inject(id) { |sum, round| ((sum * 31) + round) % 65_521 }
end
