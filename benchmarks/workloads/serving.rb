# frozen_string_literal: true

require "socket"

# Sends requests such as `GET /posts` to the Rails application, and gives their latencies.
module Serving
  THREADS = 5

  class << self
    def call(requests) = requests.map { |request| wall_of { call_directly(request) } }

    # Returns the port. Without its extension, nio4r would make Puma's reactor spin.
    def start_puma
      require "puma"
      require "puma/server"
      options = { min_threads: THREADS, max_threads: THREADS, queue_requests: false }
      server = Puma::Server.new(Rails.application, nil, options)
      server.add_tcp_listener("127.0.0.1", 0).addr[1].tap { server.run }
    end

    # As many clients as Puma has threads.
    def load_puma(port, requests)
      queue = Queue.new(requests).close
      Array.new(THREADS) { Thread.new { client(port, queue) } }.flat_map(&:value)
    end

    private

    def call_directly(request)
      method, path = request.split
      status, _, body = Rails.application.call(Rack::MockRequest.env_for("http://localhost#{path}", method:))
      body.each(&:itself)
      body.close if body.respond_to?(:close)
      abort "#{request} gave #{status}" unless status.between?(200, 299)
    end

    def client(port, queue)
      latencies = []
      while (request = queue.pop)
        latencies << wall_of { fetch(port, request) }
      end
      latencies
    end

    def fetch(port, request)
      answer = TCPSocket.open("127.0.0.1", port) do |socket|
        socket.write("#{request} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
        socket.read
      end
      abort "#{request} gave #{answer.lines.first}" unless answer.start_with?("HTTP/1.1 20")
    end
  end
end
