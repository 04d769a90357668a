# frozen_string_literal: true

# Runs programs that call a Rack application behind the middleware, with no server between.
module WebCalls
  PRELUDE = <<~'RUBY'
    require "json"
    require "datadog-profiling"

    def page = [200, { "content-type" => "text/html", "cache-control" => "public, max-age=60" }, ["<body></body>"]]

    def request(path, **env)
      path, query = path.split("?", 2)
      { "REQUEST_METHOD" => "GET", "PATH_INFO" => path, "QUERY_STRING" => query.to_s, "HTTP_HOST" => "localhost:3000",
        "REMOTE_ADDR" => "127.0.0.1", **env.transform_keys(&:to_s) }
    end

    def serve(env, &app) = DatadogProfiling::Middleware.new(app || proc { page }).call(env)

    def get(path, **env, &) = serve(request(path, **env), &)

    def link(response) = response[1]["server-timing"][/desc="(.*?)"/, 1]

    def read(path, **env) = get(path, **env)[2].join

    def sampling? = !DatadogProfiling::Collector.stats[:mode].nil?

    # Whether that request gets our list, a badge, the header and a recording.
    def favours(**env)
      recorded = nil
      _, headers, body = get("/a", **env) { page.tap { recorded = sampling? } }
      [read("/_profiling", **env).include?("Latest"), body.join.include?("badge"), headers.key?("server-timing"), recorded]
    end

    def report(value) = puts(JSON.generate(value))
  RUBY

  def run_calls(source, env: {})
    defaults = { "DD_PROFILING_WEB_ENABLED" => "true", "RACK_ENV" => "development", "RAILS_ENV" => nil,
                 "APP_ENV" => nil, "TMPDIR" => scratch }
    run_ruby(PRELUDE + source, env: { **defaults, **env })
  end
end
