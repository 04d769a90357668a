# frozen_string_literal: true

require_relative "backend"

# A proxy on loopback that leads every CONNECT to one Backend, whatever host it names.
class Tunnel < Backend
  def initialize(backend)
    @backend = backend
    super(nil)
  end

  private

  def serve(socket)
    requests << Backend.read_request(socket)
    socket.write("HTTP/1.1 200 OK\r\n\r\n")
    TCPSocket.open("127.0.0.1", @backend.port) do |server|
      loop do
        IO.select([socket, server]).first.each do |from|
          (from == socket ? server : socket) << from.readpartial(4096)
        end
      end
    end
  rescue IOError, SystemCallError
    nil
  ensure
    socket.close
  end
end
