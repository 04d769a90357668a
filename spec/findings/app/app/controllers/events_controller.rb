# frozen_string_literal: true

class EventsController < ApplicationController
  def search
    render json: Event.where("LOWER(message) LIKE ?", "%refund%").count # fault: slow_query
  end

  def audit
    counts = %w[chargeback].map do |word|
      Event.where("UPPER(message) LIKE ?", "%#{word.upcase}%").count # fault: slow_query, never n_plus_one
    end
    render json: counts
  end

  def show
    render json: Event.find(params[:n].to_i + 1) # innocent: slow_query
  end
end
