# frozen_string_literal: true

require "socket"

# Other people's programs, which `bin/test` installs. A missing one fails the example that needs it.
module Tools
  CACHE = File.join(ENV.fetch("XDG_CACHE_HOME") { File.join(Dir.home, ".cache") }, "datadog-profiling")

  class << self
    def go = find("go", within: "go/bin")

    # A command, to be followed by arguments. Go compiles the tool on first use.
    def pprof = [go, "tool", "pprof"]

    def chromium = find("chromium", "chromium-browser", "google-chrome")

    # The executable of ddapm-test-agent.
    def test_agent = find("ddapm-test-agent", within: "test-agent/bin")

    # A Python that can import opentelemetry.proto. The test agent pins an obsolete version, hence two environments.
    def otlp_python = find("python", within: "otlp/bin", path: [])

    # The OpenTelemetry Collector's receiver, or nil where it could not be built.
    def otlp_collector = Dir[File.join(CACHE, "otlp-collector/receiver")].first

    def redis_server = find("redis-server")

    # One of PostgreSQL's programs. Debian keeps most of them off the PATH, in a folder for each version.
    def postgres(name)
      debian = Dir["/usr/lib/postgresql/*/bin"].sort_by { |folder| -folder[/\d+/].to_i }
      find(name, path: debian + ENV.fetch("PATH").split(":"))
    end

    # The library, or nil on a system that lacks it.
    def jemalloc = Dir["/usr/{lib,lib64,lib/*}/libjemalloc.so.2"].first

    def patchelf = find("patchelf")

    # Loopback ports that were free a moment ago.
    def free_ports(count)
      servers = Array.new(count) { TCPServer.new("127.0.0.1", 0) }
      servers.map { |server| server.addr[1] }.tap { servers.each(&:close) }
    end

    def free_port = free_ports(1).first

    private

    def find(*names, within: nil, path: ENV.fetch("PATH").split(":"))
      folders = [*(File.join(CACHE, within) if within), *path]
      folders.product(names).map { |parts| File.join(parts) }.find { |file| File.executable?(file) } ||
        raise("#{names.first} is not installed: run bin/test")
    end
  end
end
