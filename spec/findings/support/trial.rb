# frozen_string_literal: true

require "socket"
require_relative "../../support/ruby_process"

module PlantedFaults
  # The application on one stack of Rails, with a seeded database. Each scenario is a process of its own.
  class Trial
    APP = File.expand_path("../app", __dir__)
    DRIVER = File.expand_path("../driver.rb", __dir__)
    # The environment of each scenario. Only "time" has the slow initializer. The periods of "memory" last a tenth of
    # a second, which at the usual overhead gives too few samples of the heap.
    SCENARIOS = {
      "fragmentation" => { "DD_PROFILING_ALLOCATION_ENABLED" => "true" },
      "time" => { "DD_PROFILING_EXCEPTION_ENABLED" => "true", "LAST_PAYDAY_YEAR" => "3600" },
      "memory" => { "DD_PROFILING_ALLOCATION_ENABLED" => "true", "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true",
                    "DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE" => "20" }
    }.freeze
    # The seconds that the outside service takes to answer.
    DELAYS = { "/quotes/home" => 0.08, "/quotes/overseas" => 0.45 }.freeze

    # Without a URL the database is a new SQLite file. `lib` is the folder from which the gem is loaded.
    def initialize(stack, database_url: nil, lib: RubyProcess::LIB)
      @ruby = stack.ruby
      @env = stack.env.merge(
        "RAILS_ENV" => "production", "RUBYLIB" => [lib, *stack.env["RUBYLIB"]].uniq.join(":"),
        "DATABASE_URL" => database_url || "sqlite3:#{Scratch.directory}/planted.sqlite3"
      )
      @seeding = start("db/seed.rb")
    end

    # Returns the finished RubyProcess. "fragmentation" makes no query, so it runs while the database is seeded.
    def play(scenario, output_dir: Scratch.directory)
      @seeding.wait unless scenario == "fragmentation"
      settings = { "DD_PROFILING_ENABLED" => "true", "DD_PROFILING_OUTPUT_DIR" => output_dir,
                   "DD_PROFILING_SHUTDOWN_TIMEOUT" => "20", **SCENARIOS.fetch(scenario) }
      with_carrier do |url|
        start("-rdatadog-profiling", DRIVER, scenario, env: { "CARRIER_URL" => url, **settings }).wait
      end
    end

    private

    def start(*arguments, env: {}) = RubyProcess.new([@ruby, *arguments], env: @env.merge(env), chdir: APP)

    def with_carrier
      TCPServer.open("127.0.0.1", 0) do |server|
        serving = Thread.new { loop { answer(server.accept) } }
        yield "http://127.0.0.1:#{server.addr[1]}"
      ensure
        serving&.kill&.join
      end
    end

    def answer(socket)
      sleep DELAYS.fetch(socket.gets("\r\n\r\n").split[1], 0)
      socket.write("HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nok")
    ensure
      socket.close
    end
  end
end
