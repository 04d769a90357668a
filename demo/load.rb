# frozen_string_literal: true

# Plays a few customers against the demo: ruby load.rb PORT SECONDS

require "net/http"

# The leak grows with each search. After this many requests by each customer it is well above what Rails keeps from
# the first ones, so a slow machine gets more time for them.
FEWEST_TURNS = 60

port = Integer(ARGV.fetch(0))
seconds = Float(ARGV.fetch(1))

def now = Process.clock_gettime(Process::CLOCK_MONOTONIC)

def visit(port, request)
  # No proxy, whatever the environment says.
  response = Net::HTTP.start("127.0.0.1", port, nil) { |http| http.request(request) }
  abort "#{request.method} #{request.path} gave #{response.code}" unless response.is_a?(Net::HTTPSuccess)
end

def request_for(turn, customer)
  product = (turn % 100) + 1
  return Net::HTTP::Get.new("/duplicates") if customer.zero? && (turn % 8).zero?

  case turn % 5
  when 0 then Net::HTTP::Get.new("/products")
  when 1 then Net::HTTP::Get.new("/search?q=gift-#{customer}-#{turn}")
  when 2 then Net::HTTP::Post.new("/orders").tap { |request| request.set_form_data(product_id: product) }
  else Net::HTTP::Get.new("/products/#{product}")
  end
end

boot_deadline = now + 120
begin
  visit(port, Net::HTTP::Get.new("/products/1"))
rescue Errno::ECONNREFUSED
  abort "The server did not start." if now > boot_deadline
  sleep 0.2
  retry
end

deadline = now + seconds
customers = Array.new(5) do |customer|
  Thread.new do
    (0..).take_while do |turn|
      visit(port, request_for(turn, customer))
      sleep 0.03
      now < deadline || turn + 1 < FEWEST_TURNS
    end.size + 1
  end
end
puts "Served #{customers.sum(&:value)} requests."
