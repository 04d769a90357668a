# frozen_string_literal: true

require "openssl"
require "socket"

# An HTTP server on loopback that holds each POST to a backend's rules, and misbehaves on request.
class Backend
  # What a class of rules raises. The server answers 400.
  class Violation < StandardError; end

  # The same for a request that breaks no rule, and still gets another status than 200.
  class Refusal < StandardError
    attr_reader :status

    def initialize(status, message)
      super(message)
      @status = status
    end
  end

  Request = Struct.new(:verb, :target, :headers, :body, :time)

  # For classes of rules.
  module Rules
    def demand(condition, rule) = condition || raise(Violation, rule)
  end

  @started = []

  class << self
    attr_reader :started

    def stop_all = started.shift(started.size).each(&:stop)

    def read_request(socket)
      head = socket.gets("\r\n\r\n") or raise EOFError
      first, *fields = head.split("\r\n")
      headers = fields.to_h { |field| field.split(/: */, 2).then { |name, value| [name.downcase, value] } }
      Request.new(*first.split.first(2), headers, socket.read(headers["content-length"].to_i),
                  Process.clock_gettime(Process::CLOCK_MONOTONIC))
    end
  end

  # Every request; what `rules` made of those that were accepted; and the rules that were broken.
  attr_reader :port, :requests, :uploads, :violations

  # `rules` is a class that is made from a Request, or an object that is called with one. `script` has the answers to
  # the first requests: a status, `[status, headers, body]`, :reset or :hang. `tls` is an SSLContext, and `socket` the
  # path of a Unix socket.
  def initialize(rules, script: [], tls: nil, socket: nil, host: "127.0.0.1", listening: true)
    @rules = rules
    @script = script.dup
    @tls = tls
    @requests, @uploads, @violations, @threads = Array.new(4) { [] }
    # Bound but not listening, a socket refuses connections and still keeps its port from others.
    address = socket ? Addrinfo.unix(socket) : Addrinfo.tcp(host, 0)
    @server = address.bind
    @port = @server.local_address.ip_port unless socket
    @url = socket ? "unix://#{socket}" : "http#{"s" if tls}://#{@server.local_address.inspect_sockaddr}"
    Backend.started << self
    listen if listening
  end

  def url(host = nil) = host ? @url.sub("127.0.0.1", host) : @url

  def listen
    @server.listen(64)
    @threads << Thread.new { loop { @threads << Thread.new(@server.accept.first) { |client| serve(client) } } }
  end

  def stop
    @threads.shift.kill.join until @threads.empty?
    @server.close
  end

  private

  def serve(socket)
    client = @tls ? OpenSSL::SSL::SSLSocket.new(socket, @tls).tap(&:accept) : socket
    request = self.class.read_request(client)
    @requests << request
    case (answer = @script.shift || judge(request))
    when :hang then socket.read
    when :reset then socket.setsockopt(Socket::Option.linger(true, 0))
    else respond(client, *answer)
    end
  rescue IOError, SystemCallError, OpenSSL::SSL::SSLError
    nil
  ensure
    socket.close
  end

  def judge(request)
    @uploads << (@rules.respond_to?(:call) ? @rules.call(request) : @rules.new(request)) if request.verb == "POST"
    200
  rescue Refusal => e
    [e.status, {}, e.message]
  rescue StandardError => e
    @violations << e.message
    [400, {}, e.message]
  end

  def respond(client, status, headers = {}, body = "")
    fields = headers.merge("content-length" => body.bytesize).map { |pair| "#{pair.join(": ")}\r\n" }.join
    client.write("HTTP/1.1 #{status} X\r\n#{fields}\r\n".b + body.b)
  end
end

RSpec.configure { |config| config.after { Backend.stop_all } }
