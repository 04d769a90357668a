# frozen_string_literal: true

class ReportsController < ActionController::Base
  def totals = render(plain: Order.first.checksum(400_000))

  def broken = raise("planned, with #{Order.count} orders")
end
