# frozen_string_literal: true

require "zlib"
require_relative "../fixtures/quoting"

# Runs the programs in spec/operations/fixtures and reads the operations in their profiles.
module Operations
  include CommandLine

  PROGRAMS = File.expand_path("../fixtures", __dir__)
  MILLISECOND = 1_000_000

  def self.results = @results ||= {}

  # The block runs once for each key, so that several examples can judge one process. They share its failure too.
  def shared(*key)
    result = Operations.results[key] ||= begin
      yield
    rescue RuntimeError => e
      e
    end
    result.is_a?(RuntimeError) ? raise(result) : result
  end

  def stack(version) = RailsStacks.find(version) || skip(RailsStacks.missing(version))

  # Without a stack it runs on this Ruby. The gem is loaded before the program's first line.
  def run_program(name, on: nil, profiled: true, env: {})
    run_command(on&.ruby || RbConfig.ruby, "-I", IntegrationHelpers::FIXTURES, "-rdatadog-profiling",
                "#{PROGRAMS}/#{name}.rb", env: { **on&.env.to_h, "DD_PROFILING_ENABLED" => profiled, **env })
  end

  # The rows of `top --by KIND`, by name.
  def rows(run, kind, *options)
    shared(run.output_dir, kind, *options) do
      cli_json("top", run.output_dir, "--by", kind, "--limit", "0", *options).fetch(:rows).to_h { [_1[:name], _1] }
    end
  end

  def counts(...) = rows(...).transform_values { |row| row[:count] }

  # Nanoseconds of wall time in the samples taken inside that operation.
  def sampled(run, kind, name) = run.samples.labelled("operation #{kind}" => name).total("wall-time")

  # Every secret in the decompressed profiles and in the gem's messages, with the text around it.
  def leaks(run, *others)
    raise "wrote no profile: #{run.inspect}" if run.profile_paths.empty?

    secrets = Regexp.union(*Quoting::SECRETS, *others).source
    texts = run.profile_paths.map { |path| Zlib.gunzip(File.binread(path)) } + run.warnings
    texts.flat_map { |text| text.b.scan(/[ -~]{0,80}(?:#{secrets})[ -~]{0,40}/i) }.uniq
  end

  # Starts a Redis that lasts until the end of the example, and returns its URL, which has a password.
  def start_redis
    port = Tools.free_port
    server = RubyProcess.new([Tools.redis_server, "--bind", "127.0.0.1", "--port", port.to_s, "--save", "",
                              "--requirepass", Quoting::WORD])
    eventually("Redis") { server.stdout.match?(/ready to accept connections/i) }
    "redis://:#{Quoting::WORD}@127.0.0.1:#{port}/2"
  end
end
