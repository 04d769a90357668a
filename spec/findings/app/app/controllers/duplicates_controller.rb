# frozen_string_literal: true

class DuplicatesController < ApplicationController
  CODES = Array.new(2300) { |at| (at * 7919) % 2299 }.freeze

  def index
    render json: CODES.count { |code| CODES.count { |other| other == code } > 1 } # fault: gvl
  end

  def tallied
    render json: CODES.tally.count { |_, count| count > 1 } # innocent: gvl
  end
end
