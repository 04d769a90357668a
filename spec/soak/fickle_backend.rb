# frozen_string_literal: true

require "socket"

# A loopback server that accepts uploads, refuses connections or hangs, as told. It keeps nothing but a count.
class FickleBackend
  attr_reader :url, :accepted

  def initialize
    @accepted = 0
    @socket = Addrinfo.tcp("127.0.0.1", 0).bind
    @address = @socket.local_address
    @url = "http://#{@address.inspect_sockaddr}"
  end

  # While it refuses, its socket is bound but not listening, which keeps the port from others.
  def behave(how)
    close
    @socket = @address.bind
    return if how == :refuse

    @socket.listen(64)
    @thread = Thread.new { loop { answer(@socket.accept.first) } } if how == :accept
  end

  def close
    @thread&.kill&.join
    @socket.close
  end

  private

  def answer(client)
    Backend.read_request(client)
    client.write("HTTP/1.1 200 OK\r\ncontent-length: 0\r\n\r\n")
    @accepted += 1
  rescue IOError, SystemCallError
    nil
  ensure
    client.close
  end
end
