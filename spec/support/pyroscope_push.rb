# frozen_string_literal: true

require_relative "backend"
require_relative "pprof"
require_relative "pyroscope_series"

# One request to Pyroscope's push API.
class PyroscopePush
  include Backend::Rules

  PATH = "/push.v1.PusherService/Push"

  attr_reader :headers, :series

  def initialize(request)
    @headers = request.headers
    demand(request.target.end_with?(PATH), "no such path")
    demand(headers["content-type"] == "application/proto", "not Connect's protobuf")
    @series = Protobuf.new(request.body).messages(1).map { |message| read_series(message) }
    demand(series.any?, "no profiles received")
  end

  private

  def read_series(message)
    pairs = message.messages(1).map { |pair| [pair.strings(1).first, pair.strings(2).first] }
    bytes = message.messages(2).first.bytes(1)
    profile = Pprof.new(bytes)
    demand(profile.encoding != :zstd, "zstd")
    PyroscopeSeries.new(pairs, profile, (profile.encoding == :gzip ? Zlib.gunzip(bytes) : bytes).bytesize, bytes)
  end
end
