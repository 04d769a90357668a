# frozen_string_literal: true

class StopsController < ApplicationController
  STOPS = Array.new(1000) { |at| (at * 7919) % 10_007 }.freeze

  def closest
    gap = STOPS.map { |from| STOPS.map { |to| to == from ? 10_007 : (to - from).abs }.min }.min # fault: hot_line
    render json: gap
  end

  def sorted
    gap = STOPS.sort.each_cons(2).map { |from, to| to - from }.min # innocent: hot_line
    render json: gap
  end
end
