# frozen_string_literal: true

require "webrick"

# An HTTP server on loopback that remembers what it was asked.
class CountingServer
  Request = Struct.new(:target, :client_port)

  attr_reader :requests

  def initialize
    @requests = []
    @server = WEBrick::HTTPServer.new(BindAddress: "127.0.0.1", Port: 0, Logger: WEBrick::Log.new([]), AccessLog: [])
    @server.mount_proc("/") { |request, response| answer(request, response) }
    @thread = Thread.new { @server.start }
    Eventually.eventually("the HTTP server") { @server.status == :Running }
  end

  def host = "127.0.0.1:#{@server.config[:Port]}"

  def connections = requests.map(&:client_port).uniq.size

  def stop
    @server.shutdown
    @thread.join
  end

  private

  def answer(request, response)
    @requests << Request.new(request.unparsed_uri, request.peeraddr[1])
    response.body = "answer"
    case request.path
    when %r{\A/slow} then sleep 0.2
    when %r{\A/moved} then response.set_redirect(WEBrick::HTTPStatus::Found, "/new#{request.path}")
    when %r{\A/broken} then response.status = 500
    end
  end
end
