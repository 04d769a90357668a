# frozen_string_literal: true

# The outside service.
module Carrier
  URL = URI(ENV.fetch("CARRIER_URL"))

  # The third argument turns off any proxy that the environment names.
  def self.client = Net::HTTP.new(URL.host, URL.port, nil)

  def self.quote(zone)
    client.get("/quotes/#{zone}").body # fault: outside_call in ShippingController#quote
  end

  def self.status
    client.get("/status").body # innocent: outside_call
  end
end
