# frozen_string_literal: true

class SearchesController < ActionController::API
  def show
    render json: SuggestionCache.fetch(params.require(:q), Product.pluck(:name)).first(5)
  end
end
