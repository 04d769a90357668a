# frozen_string_literal: true

require_relative "support/calls"

RSpec.describe "who gets the page", :once do
  include WebCalls

  let(:everything) { [true] * 4 }
  let(:nothing) { [false] * 4 }

  it "is nobody by default, and nothing of it is loaded" do
    run = run_calls("report [favours, $LOADED_FEATURES.grep(%r{datadog_profiling/web})]",
                    env: { "DD_PROFILING_WEB_ENABLED" => nil })
    expect([run.json, run.warnings]).to eq [[nothing, []], []]
  end

  { { "RACK_ENV" => nil } => "none of RAILS_ENV, RACK_ENV, APP_ENV is set",
    { "RAILS_ENV" => "production" } => 'RAILS_ENV is "production"',
    { "APP_ENV" => "staging", "DD_PROFILING_WEB_TOKEN" => " " } => 'APP_ENV is "staging"' }.each do |env, reason|
    it "is nobody without a token if #{reason}" do
      run = run_calls("report favours", env:)

      expect(run.json).to eq nothing
      expect(run.warnings)
        .to eq ["/_profiling is off, because #{reason}. Outside development, set DD_PROFILING_WEB_TOKEN."]
    end
  end

  it "is whoever is near and asks for a local host, in development" do
    admitted = [*%w[localhost 127.0.0.1:80 [::1]:3000 192.168.1.4 a.b.localhost shop.test].map { { HTTP_HOST: _1 } },
                *%w[::1 ::ffff:127.0.0.1 172.17.0.1].map { { REMOTE_ADDR: _1 } }, { HTTP_X_FORWARDED_FOR: "10.0.0.2" }]
    refused = [*%w[rebound.example localhost.example 127.0.0.1.example alocalhost].map { { HTTP_HOST: _1 } },
               { HTTP_X_FORWARDED_HOST: "localhost, rebound.example" }, { REMOTE_ADDR: "203.0.113.9" },
               { HTTP_X_FORWARDED_FOR: "127.0.0.1, 203.0.113.9" }, { HTTP_FORWARDED: 'for="[2001:db8::1]:80"' },
               { HTTP_X_REAL_IP: "unknown" }]
    run = run_calls("report(#{(admitted + refused).inspect}.map { |env| favours(**env) })")

    expect((admitted + refused).zip(run.json)).to eq admitted.product([everything]) + refused.product([nothing])
    expect(run.warnings).to match [/its host is not localhost/, /it came from a public address/]
  end

  context "with a token" do
    def run_guarded(source)
      run_calls(source, env: { "RACK_ENV" => "production", "DD_PROFILING_WEB_TOKEN" => "a+b%c" })
    end

    it "is whoever has it in the header, or has the cookie that it was exchanged for" do
      run = run_guarded(<<~'RUBY')
        answers = %w[a+b%c a%2Bb%25c].map { get("/_profiling?token=#{_1}", "rack.url_scheme": "https") }
        cookie = answers[0][1]["set-cookie"]
        report(answers: answers.map { |status, headers| [status, *headers.values_at("location", "set-cookie")] },
               admitted: [favours(HTTP_X_PROFILING_TOKEN: "a+b%c", HTTP_HOST: "shop.example"),
                          favours(HTTP_COOKIE: "a=b; #{cookie[/[^;]*/]}", REMOTE_ADDR: "203.0.113.9")],
               refused: [favours, favours(HTTP_X_PROFILING_TOKEN: ""), favours(HTTP_X_PROFILING_TOKEN: "a+b%"),
                         favours(HTTP_COOKIE: "datadog_profiling=#{"0" * 64}"), favours(HTTP_COOKIE: "\xFF")])
      RUBY

      cookie = %r{\Adatadog_profiling=\h{64}; Path=/; HttpOnly; SameSite=Lax; Secure\z}
      expect(run.json).to match(answers: [[303, "/_profiling", cookie]] * 2, admitted: [everything] * 2,
                                refused: [nothing] * 5)
      expect(run.warnings).to be_empty
    end

    it "is not a shared cache, and no logger sees the token, right or wrong" do
      run = run_guarded(<<~'RUBY')
        envs = [request("/a", HTTP_X_PROFILING_TOKEN: "a+b%c"),
                *%w[a+b%c a+b%d].map { request("/_profiling?token=#{_1}", REQUEST_URI: "/_profiling?token=#{_1}") }]
        report [envs.map { serve(_1)[1]["cache-control"] }, envs.to_s.include?("a+b")]
      RUBY

      expect(run.json).to eq [["max-age=60, private", "no-store", "public, max-age=60"], false]
    end

    it "is nobody else in development either" do
      expect(run_calls("report favours", env: { "DD_PROFILING_WEB_TOKEN" => "a" }).json).to eq nothing
    end
  end
end
