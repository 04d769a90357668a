# frozen_string_literal: true

require_relative "../on_demand/support/running"
require_relative "../web/support/calls"

RSpec.describe "The digests of source files", if: RUBY_PLATFORM.include?("linux") do
  include CommandLine
  include Running

  let(:root) { File.realpath(Scratch.directory) }

  def write(name, text)
    FileUtils.mkdir_p(File.dirname(path = File.join(root, name)))
    File.write(path, text)
  end

  # Each file defines a method of its own name, which yields.
  def start_app(source, files: %w[lib/a.rb], env: Running::ENABLED)
    files.each { write(_1, "def #{File.basename(_1, ".rb")} = yield\n") }
    write("main.rb", "#{files.map { "require './#{_1}'\n" }.join}#{source}")
    # The kernel tells the start of a process only to a hundredth of a second.
    sleep 0.04
    RubyProcess.new([RbConfig.ruby, "main.rb"], env:, chdir: root)
  end

  def digests(profile) = profile.metadata[:source_digests].to_h.transform_keys { _1.to_s.delete_prefix("#{root}/") }

  def digests_of(*names) = names.to_h { [_1, format("%08x", Zlib.crc32(File.read(File.join(root, _1))))] }

  it "are of the application's own files that have not changed since the program began, in forks too" do
    files = %w[lib/a.rb lib/unused.rb lib/early.rb lib/late.rb vendor/copied.rb deps/gems/rack-3.0/bundled.rb]
    File.mkfifo(File.join(root, "pipe"))
    run = start_app(<<~'RUBY', files:).wait
      def work = a { early { late { copied { bundled { eval("sleep 0.6", nil, File.expand_path("pipe")) } } } } }
      File.write("lib/early.rb", "# Deployed in place.\n")
      File.utime(1000.5, 1000.5, "lib/early.rb")
      sleep 0.04
      Process.wait(fork do
        require "datadog-profiling"
        work
        DatadogProfiling::Collector.flush
        File.write("lib/late.rb", "# Deployed in place.\n")
        work
      end)
    RUBY
    first, second = run.profiles.map { digests(_1) }

    expect(first).to eq(**digests_of("main.rb", "lib/a.rb"),
                        "lib/late.rb" => format("%08x", Zlib.crc32("def late = yield\n")))
    expect(second).to eq(digests_of("main.rb", "lib/a.rb"))
  end

  context "with one Ruby for all", :once do
    it "are in a block, in a request of the development page, and in a capture" do
      env = Running::STANDBY.merge("DD_PROFILING_WEB_ENABLED" => "true", "RACK_ENV" => "development",
                                   "TMPDIR" => scratch)
      app = start_app(WebCalls::PRELUDE + <<~RUBY, env:)
        def work(seconds) = a { DatadogProfiling.operation(:step, "a") { sleep seconds } }
        DatadogProfiling.profile(output: "block.pprof") { work(0.6) }
        get("/") { work(0.6) && page }
        $stdout.syswrite("ready")
        loop { work(0.01) }
      RUBY
      eventually("the program to be ready") { app.stdout == "ready" || !app.alive? }
      cli("capture", app.pid.to_s, "--for", "0.6s", "--output", "out")
      stored = File.binread(Dir["#{scratch}/**/*.request"].first).partition("\n").last
      profiles = [Pprof.read("#{root}/block.pprof"), Pprof.new(stored), *captured]

      expect(profiles.map { digests(_1) }).to eq([digests_of("main.rb", "lib/a.rb")] * 3)
    end

    it "take one reading of a file for the folder, and none for a backend" do
      write("large.rb", "def large = yield\n#{"#" * 500_000}\n")
      source = <<~RUBY
        require "datadog-profiling"
        require "./large"
        def bytes_read = File.read("/proc/self/io")[/rchar: (\\d+)/, 1].to_i
        before = bytes_read
        2.times { large { sleep 0.6 } && DatadogProfiling::Collector.flush }
        p (bytes_read - before) / 500_000
      RUBY
      agent = Backend.new(DatadogUpload)
      runs = [{}, { "DD_PROFILING_OUTPUT_DIR" => nil, "DD_TRACE_AGENT_URL" => agent.url }]
             .map { start_app(source, files: [], env: { **Running::ENABLED, **_1 }) }

      expect(runs.map { _1.wait.json }).to eq([1, 0])
      expect(agent.uploads.size).to be >= 2
    end
  end
end
