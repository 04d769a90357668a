# frozen_string_literal: true

require "digest"

class ReceiptJob < ActiveJob::Base
  def perform(product)
    signature = 5000.times.reduce(product.to_json) { |text, _| Digest::SHA256.hexdigest(text) }
    # Stands for the mail server.
    sleep 0.02
    logger.info("Sent receipt #{signature}")
  end
end
