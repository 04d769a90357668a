# frozen_string_literal: true

require "pty"

RSpec.describe "the command line", :once do
  include CommandLine

  def shop(second: 0, slow: 0)
    index = ["Shop#index", "/app/shop.rb", 4]
    ProfileWriter.new(second:, endpoints: [{ name: "index", count: 100 }, { name: "show", count: 10 }])
                 .add(index, ["JSON.dump", "/x/gems/json-2.9.0/json.rb", 9], cpu: 3000, at: 3000,
                                                                             labels: { "trace endpoint" => "index" })
                 .add(["Shop#index", "/app/shop.rb", 5], cpu: slow, labels: { "trace endpoint" => "index" })
                 .add(["Shop#show", "/app/shop.rb", 9], cpu: 1000, at: 9000,
                                                        labels: { "trace endpoint" => "show", "tenant" => "a=b" }).to_s
  end

  def total(*arguments) = cli_json("top", "run", *arguments).fetch(:total) / 1e9

  before do
    scratch_file("run/1.pprof", shop)
    scratch_file("run/worker/any name", shop(second: 10))
  end

  it "merges a folder and prints a table" do
    expect(cli("top", "run", "--app", "--by", "line").stdout).to eq(<<~TEXT)
      cpu-time: 8.00 s in 2 profiles covering 20.0 s

        self  self%   total  total%  line
      6.00 s  75.0%  6.00 s   75.0%  shop.rb:4  Shop#index
      2.00 s  25.0%  2.00 s   25.0%  shop.rb:9  Shop#show
    TEXT
    expect(cli("top", "run", "-b", "endpoint").stdout).to include("6.00 s   75.0%       200  30.0 ms  index")
  end

  it "groups the heap by retainer, in top and in diff" do
    { "small" => 10, "large" => 50 }.each do |name, size|
      writer = ProfileWriter.new(memory: { rss: 10**8 }, audit: { bytes_per_sample: 0 })
      scratch_file(name, writer.add(["f", "/app/f.rb", 1], heap: size * (10**6), labels: { "retainer" => "$a" }).to_s)
    end
    expect(cli("top", "small", "--by", "retainer").stdout)
      .to end_with("10.0 MB  100.0%  $a\n\nThe live heap explains 10.0 MB (10.0%) of an RSS of 100 MB.\n")
    expect(cli("diff", "small", "large", "--by", "retainer").stdout).to match(/\+400\.0%  GREW +\$a$/)
  end

  it "filters" do
    expect([total("-e", "show"), total("-e", "show", "-e", "index"), total("-l", "tenant=a=b")]).to eq([2, 8, 2])
    expect([total("--without-label", "tenant=a=b"), total("--focus", "json"), total("--ignore", "#i")]).to eq([6, 6, 2])
  end

  it "takes times as people write them" do
    spellings = ["10s", "2030-01-31T09:00:10Z", "2030-01-31 10:00:10 +01:00", (ProfileWriter::START.to_i + 10).to_s]
    expect(spellings.map { |time| total("--from", time) }).to all(eq(4))
    expect(total("--from", "1500ms", "--to", "0.1m")).to eq(1.5)
  end

  it "skips a bad file in a folder, and fails on one that is named" do
    path = scratch_file("run/caf\xE9.txt".b, "notes")
    cause = "is not a pprof profile, nor stackprof, vernier, speedscope or folded stacks"
    expect(outcome("top", "run")).to eq([0, "datadog-profiling: warning: run/caf\uFFFD.txt #{cause}; skipped\n"])
    expect(outcome("top", path)).to match([1, /caf.\.txt #{cause}\n\z/])
    expect(outcome("top", "nowhere")).to eq([1, "datadog-profiling: cannot read nowhere: No such file or directory\n"])
  end

  it "says what is wrong with its arguments" do
    {
      %w[tpo] => [2, /"tpo" is not one of exec, top/],
      %w[top] => [2, /name a profile.*\nTry `datadog-profiling top --help/],
      %w[top run --by colour] => [2, /cannot group by "colour"/], %w[top run -n -1] => [2, /positive/],
      %w[top run --from 01/02/2030] => [2, /invalid argument: --from/], %w[top run --focus (] => [1, /bad pattern/],
      %w[top run --type allocations] => [1, /only .*cpu-time.*DD_PROFILING_ALLOCATION_ENABLED/],
      %w[diff run] => [2, /name two runs/], %w[report run -o no/where.html] => [1, /folder does not exist/],
      %w[convert run -o x.json] => [2, /--format/], %w[convert run -c lz4] => [1, /"lz4" is not none, gzip/]
    }.each { |arguments, expected| expect(outcome(*arguments)).to match(expected) }
  end

  it "has help for every command, and the manual has every option" do
    pages = %w[command-line running-processes].map { |page| File.join(RubyProcess::ROOT, "docs/#{page}.md") }
    manual = pages.map { |page| File.read(page, encoding: "UTF-8") }.join
    commands = cli("--help").stdout.scan(/^  (\w+)  +[A-Z]/).flatten
    expect(commands).to eq(%w[exec top source summary report diff convert ps dump capture doctor])
    (commands - ["doctor"] + ["top --live"]).each do |command|
      help = cli(*command.split, "--help").stdout
      expect(help).to start_with("Usage: datadog-profiling #{command}")
      expect(manual).to include(*help.scan(/--[a-z][a-z-]+/))
    end
  end

  it "fails a build on growth past the threshold, and only then" do
    scratch_file("slow/1.pprof", shop(slow: 1200))
    expect(outcome("diff", "run", "slow", "--fail-above", "50%")).to eq([0, ""])
    expect(outcome("diff", "slow", "run", "--fail-above", "10")).to eq([0, ""])
    run = cli("diff", "run", "slow", "--fail-above", "10", check: false)
    expect(run.status.exitstatus).to eq(3)
    expect(run.stdout).to include("0  12.0 ms     new  GREW   shop.rb:5 Shop#index  [index]",
                                  "FAILED: shop.rb:5 Shop#index adds 40.0% to index")
  end

  it "converts to what the name of the output implies" do
    %w[a.pprof b.pprof.zst c.folded].each { |name| cli("convert", "run", "-o", name) }
    merged = %w[a.pprof b.pprof.zst].map { |name| Pprof.read(File.join(scratch, name)) }
    expect(merged.map do |profile|
             [profile.encoding.to_s, profile.samples.total]
           end).to eq([["gzip", 8e9], ["zstd", 8e9]])
    expect(File.read("#{scratch}/c.folded")).to eq("Shop#index;JSON.dump 6000000000\nShop#show 2000000000\n")
  end

  it "shows progress on a terminal while it waits for a file, and stops at Ctrl-C" do
    File.mkfifo(pipe = File.join(scratch, "slow"))
    PTY.spawn(*CommandLine::ARGV, "top", File.join(scratch, "run"), pipe) do |screen, keyboard, pid|
      shown = +""
      eventually("progress") { screen.wait_readable(0.1) && (shown << screen.readpartial(999)).include?("2 of 3") }
      keyboard.write("\x03")
      expect(eventually("the end") { Process.wait2(pid, Process::WNOHANG) }.last.exitstatus).to eq(130)
    end
  end
end
