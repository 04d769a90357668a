# frozen_string_literal: true

require "zlib"

# A Rack application with a response of each sort, by its path.
module Responses
  PAGE = "<!doctype html><html><head><link rel=icon href=/plain/icon></head><body><p>café</p></body></html>"
  HTML = { "content-type" => "text/html; charset=utf-8" }.freeze
  SHARED = [200, { **HTML, "content-length" => PAGE.bytesize.to_s, "etag" => '"one"' }.freeze, [PAGE].freeze].freeze

  FileBody = Struct.new(:to_path) do
    def each = yield(File.binread(to_path))
  end

  def self.html(*parts, status: 200, **headers) = [status, { **HTML, **headers }, parts]

  def self.policy(text) = html(PAGE, "content-security-policy" => text)

  def self.hijack(socket)
    socket.write("HTTP/1.1 200 OK\r\ncontent-type: text/html\r\nconnection: close\r\n\r\n#{PAGE}")
    socket.close
    [-1, {}, []]
  end

  ALL = {
    page: -> { html(PAGE) },
    shared: -> { SHARED },
    split: -> { html(*PAGE.b.chars) },
    shouting: -> { [200, { "Content-Type" => "TEXT/HTML", "Content-Length" => PAGE.bytesize.to_s }, [PAGE.upcase]] },
    unclosed: -> { html("<!-- a page --><!DOCTYPE html><title>a</title><p>b") },
    script: -> { html("<html><body><script>'</body>'</script></body></html>\n<!-- 3 ms -->") },
    latin: -> { html(PAGE.encode("ISO-8859-1"), "content-type" => "text/html; charset=iso-8859-1") },
    proxied: -> { [200, HTML.dup, Rack::BodyProxy.new([PAGE]) { File.write("closed", "x", mode: "a") }] },
    missing: -> { html(PAGE, status: 404) },
    timed: -> { html(PAGE, "Server-Timing" => "db;dur=3") },
    json: -> { html(%({"html":"#{PAGE}"}), "content-type" => "application/json") },
    turbo: -> { html(PAGE, "content-type" => "text/vnd.turbo-stream.html") },
    fragment: -> { html("<script>'</body>'</script><p>a</p>") },
    wide: -> { html(PAGE.encode("UTF-16"), "content-type" => "text/html; charset=utf-16") },
    gzip: -> { html(Zlib.gzip(PAGE, level: 0).tap { _1[4, 4] = "\0\0\0\0" }, "content-encoding" => "gzip") },
    attachment: -> { html(PAGE, "content-disposition" => "attachment") },
    partial: -> { html(PAGE, status: 206) },
    unchanged: -> { [304, { "etag" => '"one"' }, []] },
    stream: -> { [200, HTML.dup, [PAGE].each] },
    callable: -> { [200, { **HTML, "connection" => "close" }, ->(io) { io.write(PAGE) && io.close }] },
    file: -> { [200, HTML.dup, FileBody.new("page.html".tap { File.write(_1, PAGE) })] },
    half_hijack: -> { html("rack.hijack" => ->(io) { io.write(PAGE) && io.close }, "connection" => "close") },
    icon: -> { html("<svg xmlns='http://www.w3.org/2000/svg'/>", "content-type" => "image/svg+xml") },
    own_origin: -> { policy("default-src 'self'") },
    nonce: -> { policy("default-src 'none'; img-src 'self'; style-src 'nonce-YWJj+/=='") },
    nothing: -> { policy("default-src 'none'; img-src 'self'") },
    two: -> { policy("default-src 'self', style-src 'self'; style-src-elem 'unsafe-inline'") },
    report_only: -> { html(PAGE, "content-security-policy-report-only" => "style-src 'none'; report-uri /plain/json") },
    meta: -> { html(PAGE.sub("<link", %(<meta content="style-src 'none'" http-equiv=Content-Security-Policy>\\0))) },
    crash: -> { raise IOError, "a secret in a message" }
  }.freeze

  def self.call(env)
    name = env["PATH_INFO"].delete_prefix("/")
    return hijack(env["rack.hijack"].call) if name == "hijack"

    ALL.fetch(name.to_sym, ALL[:page]).call
  end
end
