# frozen_string_literal: true

class SuggestionsController < ApplicationController
  def show
    render json: Suggestions.for("query #{params[:n]}").size
  end

  def bounded
    render json: Suggestions.recent("query #{params[:n]}").size
  end
end
