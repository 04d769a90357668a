# frozen_string_literal: true

# FUZZ_SEED and FUZZ_ROUNDS make a longer search.
RSpec.describe "Settings, fuzzed", :once do
  include SettingsHelpers

  let(:random) { Random.new(Integer(ENV.fetch("FUZZ_SEED", 1))) }
  let(:variables) { SettingsHelpers::Settings::Table::ALL.values.flat_map(&:variables).uniq }
  let(:examples) do
    ["true", "off", "1", "400", "2.5", "30s", "1.5GB", "zstd-3", "otlp", "gzip", "/tmp/x", "~/x", "fd00::1",
     "::ffff:1.2.3.4", "https://me:pw@[::1]:443/a/?k=v#f", "http://host.test:1", "unix:///a.sock", "a:b,c=d%20e",
     "git.repository_url:https://me:pw@git.test", "Authorization=Bearer%20x", "site.test"]
  end
  let(:pieces) do
    ["", " ", "\r", "\n", "\0", "\"", "'", "#", "%", "%ff", "%0a", ":", "::", "/", "//", "@", "?", "=", ",", ".",
     "-", "_", "[", "]", "~", "\xff", "\xc2", "é", "\u212a", "\u017f", "\u00a0", "\ufeff", "0", "9" * 30, "a" * 240,
     "{", "\\"].map(&:b)
  end

  def pick(list) = list.sample(random:)

  def mutated
    text = pick(examples).b
    random.rand(4).times { text[random.rand(0..text.size), random.rand(3)] = pick(pieces) }
    text.force_encoding(pick([Encoding::UTF_8, Encoding::UTF_8, Encoding::BINARY, Encoding::US_ASCII]))
  end

  # Whatever was typed, the native side must get what it can use, and the log one valid line for each fault.
  def check(env)
    check_values(settings(env))
    destinations(env).values.filter_map { |place| place[:endpoint] }.each { |endpoint| check_endpoint(endpoint) }
    expect(warnings.slice!(0..)).to all(be_valid_encoding.and(match(/\A[^[:cntrl:]]{1,700}\z/)))
  rescue StandardError, RSpec::Expectations::ExpectationNotMetError => e
    raise e, "#{e.message}\nfor #{env.inspect}", e.backtrace
  end

  def check_values(chosen)
    expect(chosen.sampling).to include(max_frames: be_between(5, 3000), interval_ms: be_between(1, 1000))
    expect(chosen[:upload_period]).to be_between(1, 86_400)
    expect(chosen.service).to be_valid_encoding.and match(/\S/)
  end

  def check_endpoint(endpoint)
    expect([endpoint[:url], *endpoint.dig(:proxy, :url)])
      .to all(match(%r{\Ahttps?://([\w.-]+|\[[\h:.]+\])(:\d+)?([/?][!-~]*)?\z}))
    expect(endpoint[:headers].map { |pair| pair.join(" ") }).to all(match(/\A[!-~]+ [ -~]*\z/))
    expect(endpoint[:timeout]).to be_between(0.01, 3600)
  end

  it "refuses a site that is too long to put the intake's name before" do
    check("DD_PROFILING_AGENTLESS" => "1", "DD_API_KEY" => "key", "DD_SITE" => "a" * 250)
  end

  it "takes long runs of the characters that it splits on" do
    ["\"", " ", "\u00a0", "/", "a:", "@", ",", "1", "://"].each do |piece|
      check(variables.to_h { |variable| [variable, "x#{piece * 2000}x"] })
    end
  end

  it "takes any environment" do
    Integer(ENV.fetch("FUZZ_ROUNDS", 400)).times do
      env = variables.sample(random.rand(1..variables.size), random:).to_h { |variable| [variable, mutated] }
      env.update("DD_PROFILING_AGENTLESS" => "1", "OTEL_PROFILES_EXPORTER" => "otlp") if random.rand(2).zero?
      expect { check(env) }.not_to raise_error
    end
  end
end
