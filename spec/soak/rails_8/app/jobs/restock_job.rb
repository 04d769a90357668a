# frozen_string_literal: true

class RestockJob
  include Sidekiq::Job

  def perform(id) = Order.find(id).checksum(100_000) + Item.limit(5).sum { |item| item.order.id }
end
