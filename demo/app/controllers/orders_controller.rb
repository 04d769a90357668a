# frozen_string_literal: true

class OrdersController < ActionController::API
  def create
    ReceiptJob.perform_later(Product.find(params.require(:product_id)))
    head :accepted
  end
end
