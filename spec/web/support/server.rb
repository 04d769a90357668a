# frozen_string_literal: true

require "cgi/escape"
require "net/http"

# A real Puma with the page on, which serves a copy of one of the applications beside this folder.
class WebServer
  include Eventually

  # A badge and its stylesheet.
  BADGE = %r{(?:<link rel="stylesheet" href="[^"]*/badge\.css"[^>]*>)?<a id="datadog-profiling-badge" .*?</a>}

  # Gives a group one server, as `server`, for all its examples.
  module Shared
    def serving(application, stack = nil, **options)
      server = nil
      define_method(:server) { server ||= WebServer.new(application, stack, **options) }
      after(:context) { server&.stop } # rubocop:disable RSpec/BeforeAfterAll
    end
  end

  attr_reader :process, :root

  def initialize(application, stack = nil, env: {}, flags: [])
    @port = Tools.free_port
    @root = Scratch.directory
    @store = Scratch.directory
    FileUtils.cp_r(File.join(__dir__, "..", application, "."), @root)
    env = { "DD_PROFILING_WEB_ENABLED" => "true", "TMPDIR" => @store, "RAILS_ENV" => nil, "RACK_ENV" => nil,
            "APP_ENV" => nil, **stack&.env.to_h, **env }
    @process = RubyProcess.new([stack&.ruby || RbConfig.ruby, "-e", "require 'puma/cli'; Puma::CLI.new(ARGV).run", "--",
                                "-b", "tcp://127.0.0.1:#{@port}", "-t", "5:5", *flags], env:, chdir: @root)
    RubyProcess.started.delete(@process)
    await(flags.include?("-w") ? /(?:Worker \d .* booted.*){2}/m : /Use Ctrl-C/)
  end

  def stop = process.stop

  def stored = Dir["#{@store}/datadog-profiling-web-*/*/*.request"]

  def url(path) = "http://127.0.0.1:#{@port}#{path}"

  def connect(&) = Net::HTTP.start("127.0.0.1", @port, nil, max_retries: 0, &)

  def get(path, headers = {}, &) = connect { |http| http.get(path, { "Accept-Encoding" => "gzip", **headers }, &) }

  # The address of a response's own page.
  def link(response) = response["Server-Timing"][/\bprofiling;dur=[\d.]+;desc="(.*?)"/, 1]

  # The text of one of our pages, with a bar after each cell, and a line for each row.
  def read(path, headers = {})
    html = get(path, headers).tap(&:value).body.force_encoding("UTF-8")
    CGI.unescapeHTML(html.gsub(%r{</(?:td|dt)>}, "|").gsub(%r{</(?:tr|h\d|p|dd)>}, "\n").gsub(/<.*?>/, ""))
  end

  def page_of(path) = read(link(get(path)))

  private

  def await(ready)
    eventually("Puma", timeout: 90) { process.stdout.match?(ready) || !process.alive? }
    raise process.inspect unless process.alive?
  rescue StandardError
    stop
    raise
  end
end
