# frozen_string_literal: true

class ShippingController < ApplicationController
  def quote
    render plain: Carrier.quote(params.fetch(:zone, "home"))
  end

  def uptime
    render plain: Carrier.status
  end
end
