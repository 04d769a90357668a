# frozen_string_literal: true

class ImportsController < ApplicationController
  CELLS = Array.new(9000) { |at| (at % 3).zero? ? at.to_s : "n/a" }.freeze

  def prices
    prices = CELLS.map do |cell|
      Integer(cell) # fault: exceptions
    rescue ArgumentError
      0
    end
    render json: prices.sum
  end

  def checked
    render json: CELLS.sum { |cell| cell.match?(/\A\d+\z/) ? Integer(cell) : 0 } # innocent: exceptions
  end

  def quantity
    render json: Integer(params.fetch(:quantity, "many")) # innocent: exceptions
  rescue ArgumentError
    render json: 1
  end
end
