# frozen_string_literal: true

class DuplicatesController < ActionController::API
  def index
    render json: DuplicateFinder.new(Product.pluck(:name)).pairs
  end
end
