# frozen_string_literal: true

class ReceiptJob < ActiveJob::Base
  def perform(order) = order.checksum(300_000) + order.total
end
