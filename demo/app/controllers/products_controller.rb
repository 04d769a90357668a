# frozen_string_literal: true

class ProductsController < ActionController::API
  def index
    render json: Product.order(:name).limit(60).map(&:summary)
  end

  def show
    render json: Product.find(params[:id]).summary
  end
end
