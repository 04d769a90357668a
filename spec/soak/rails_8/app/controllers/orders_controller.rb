# frozen_string_literal: true

class OrdersController < ActionController::Base
  skip_forgery_protection

  def index
    @orders = Order.limit(20)
  end

  # The second query comes from the cache.
  def show
    sleep 0.02
    render json: Array.new(2) { Order.find(params[:id]).total }
  end

  def create
    order = Order.create!(customer: "Walk-in")
    ReceiptJob.perform_later(order)
    [RestockJob, AuditJob, FailingJob].each { |job| job.perform_async(order.id) }
    head :created
  end
end
