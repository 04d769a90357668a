# frozen_string_literal: true

require "net/http"

# Serves Redmine with the profiler on, and sends it the request mix.
module RedmineServer
  PATHS = File.read("#{__dir__}/mix.lua").scan(%r{"(/[^"]*)"}).flatten.freeze

  # The process, once it has answered that many rounds and has ended.
  def after_rounds(rounds, env, more_gemfile)
    server = serve(port = Tools.free_port, env, more_gemfile)
    expect(Array.new(rounds) { round(port) }.flatten).to all(eq("200"))
    server.signal(:TERM).wait(check: false)
  end

  private

  def get(port, path)
    Net::HTTP.start("127.0.0.1", port, nil, read_timeout: 120) { |http| http.get(path).code }
  rescue SystemCallError
    nil
  end

  def serve(port, env, more_gemfile)
    gemfile = "gem 'datadog-profiling', path: #{RubyProcess::ROOT.dump}\n#{more_gemfile}"
    env = { "PORT" => port, "RUBYLIB" => nil, "DD_PROFILING_ENABLED" => 1, "DD_PROFILING_UPLOAD_PERIOD" => 10, **env }
    server = RubyProcess.new(["#{__dir__}/serve", Scratch.directory, gemfile], env:)
    eventually("Redmine", timeout: 900) { server.alive? ? get(port, "/login") : raise(server.inspect) }
    server
  end

  # Three requests at a time.
  def round(port)
    PATHS.each_slice(4).map { |some| Thread.new { some.map { |path| get(port, path) } } }.flat_map(&:value)
  end
end
