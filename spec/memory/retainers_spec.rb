# frozen_string_literal: true

RSpec.describe "retainers", if: SamplingHelpers.allocation_hook? do
  # What keeps a megabyte, with its holder and the rest of its path.
  holders = {
    'Registry::CACHE["password"] = [mega]' => ["Registry::CACHE", "Hash → Array → String"],
    "Registry.secret << mega" => ["Registry::SECRET", "Array → String"],
    "Audit.entries << mega" => ["Audit.@entries", "Array → String"],
    "Audit.seen << mega" => ["Audit.@@seen", "Array → String"],
    "$cache = mega" => ["$cache", "String"],
    "@top = mega" => ['main → Object#@top', "String"],
    "Thread.current[:rows] = mega" => ["Thread.current[:rows]", "String"],
    "Thread.current.thread_variable_set(:rows, mega)" => ["Thread.current.thread_variable_get(:rows)", "String"],
    "HANDLERS << closure" => ["HANDLERS → closure at script.rb:6", nil],
    "POOL.first.jobs.push(1, Job.new(mega))" => ['POOL → Worker#@jobs', nil],
    "$list = 5_000.times.reduce(Link.new(mega)) { |rest, _| Link.new(nil, rest) }" => ["$list → Link#rest → Link#text"],
    "OLD << mega" => %w[OLD String],
    "Thread.new { mine = mega; sleep }.then { Thread.pass until _1.stop? }" => ["a local variable", "String"]
  }
  program = <<~RUBY
    module Registry; CACHE = {}; SECRET = []; private_constant :SECRET; def self.secret = SECRET; end
    class Audit; @entries = []; @@seen = []; def self.seen = @@seen; class << self; attr_reader :entries; end; end
    class Worker; attr_reader :jobs; def initialize = @jobs = []; end
    Job, Link, POOL, HANDLERS, OLD = Struct.new(:rows), Struct.new(:text, :rest), [Worker.new], [], +""
    def mega = "private words " * 71_429
    def closure = mega.then { |text| -> { text } }
    def keep = [#{holders.keys.map { "(#{_1})" }.join(", ")}].clear
  RUBY

  def megabytes(samples, label) = samples.by_label(label, "heap-live-size").select { _2 > 9e5 }

  SamplingHelpers::MODES.slice("by default", "with public calls only").each do |mode, env|
    it "name each kind of holder in the program's words, and none of its data, #{mode}" do
      run = run_sampled(<<~RUBY, env: { **env, "DD_PROFILING_ENABLED" => nil })
        #{program.chomp}
        DatadogProfiling.profile(retainers: true, output: "\#{ENV["DD_PROFILING_OUTPUT_DIR"]}/block.pprof") { keep }
      RUBY
      strings = run.samples.labelled("allocation class" => "String")

      expect(megabytes(strings, "retainer").keys).to match_array(holders.values.map(&:first))
      expect(megabytes(strings, "retainer path").keys)
        .to include(*holders.values.select { _2 }.map { _1.join(" → ") },
                    'POOL → Array → Worker#@jobs → Array → Job#rows → String')
      expect(run.profiles.last.strings.grep(/password|private words/)).to be_empty
    end
  end

  it "reach the periods that the recorder ends, and leave out old objects that have died" do
    env = { "DD_PROFILING_HEAP_RETAINERS_ENABLED" => "true", "DD_PROFILING_UPLOAD_PERIOD" => 1 }
    server = start_ruby(<<~RUBY, env: { "DD_PROFILING_ENABLED" => "true", **env }, flags: ["-rdatadog-profiling"])
      KEPT = []
      def hoard = KEPT << ("h" * 3_000_000)
      def dead = Array.new(5) { "d" * 1_000_000 }.tap { 4.times { GC.start } }.fill(nil)
      # Ruby takes any word on a stack for a reference, so they die on a stack that goes away.
      hoard && Fiber.new { dead }.resume
      loop { sleep(0.02) }
    RUBY

    expect(eventually("a profile with retainers and without the dead") do
      server.profiles.last&.then { megabytes(_1.samples, "retainer") }&.then { _1 if _1.keys == ["KEPT"] }
    end).to match("KEPT" => be_within(5).percent_of(3e6))
  end

  it "are in the last profile of a program under exec --retainers" do
    script = scratch_file("job.rb", 'ROWS = Array.new(4) { "r" * 1_000_000 }')
    run_command(*CommandLine::ARGV, "exec", "--retainers", "-o", "#{scratch}/out", "--", RbConfig.ruby, script)
    top = run_command(*CommandLine::ARGV, "top", "#{scratch}/out", "--by", "retainer", "--json")

    expect(JSON.parse(top.stdout)["rows"].first).to include("name" => "ROWS", "total" => be_within(5).percent_of(4e6))
  end

  it "leave the application its own label of that name" do
    run = run_sampled('DatadogProfiling.with_labels(retainer: "monthly") { sleep(0.1) }')

    expect(run.samples.by_label("retainer", "wall-time")).to include("monthly")
  end
end
