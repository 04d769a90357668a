# frozen_string_literal: true

class StatementsController < ApplicationController
  def show
    @amounts = Array.new(3000) { |at| at * 17.25 }
  end

  def recent
    @amounts = Array.new(40) { |at| at * 17.25 }
  end
end
