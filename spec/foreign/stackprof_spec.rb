# frozen_string_literal: true

require "zlib"
require_relative "answers"

RSpec.describe "stackprof's dumps", :once do
  include Answers

  folder = nil
  define_method(:dumps) do
    folder ||= Scratch.directory.tap do |path|
      run_ruby(<<~RUBY, flags: ["-I#{Answers::FIXTURES}/gems/tax-1.2.0/lib", "-I#{Answers::FIXTURES}"], chdir: path)
        require "stackprof"
        require "shop"
        shop = Shop.new
        shared = "a string that two keys share"
        metadata = { at: Time.now, ratio: 0.5, big: 2**80, a: shared, b: shared, counts: Hash.new(0), "é" => [nil, true] }
        metadata[:itself] = metadata
        { cpu: 1000, wall: 500, object: 97, custom: nil }.each do |mode, interval|
          [true, false].each do |raw|
            StackProf.run(mode:, interval:, raw:, metadata:, out: "\#{mode}-\#{raw ? "raw" : "flat"}.dump") do
              12.times { shop.serve && (mode != :custom || StackProf.sample) }
              GC.start
            end
          end
        end
        %w[1 2].each { |name| StackProf.run(mode: :wall, raw: true, out: name) { 4.times { shop.serve } } }
      RUBY
    end
  end

  def dump(name) = File.join(dumps, name)

  def results(path) = Marshal.load(File.binread(path)) # rubocop:disable Security/MarshalLoad

  def stackprof(*arguments) = run_ruby('load Gem.bin_path("stackprof", "stackprof")', args: arguments).stdout

  # The total and the own samples of each row of stackprof's table. When two of its signals meet, it counts a sample
  # that has no frame, and so no row.
  def table(*paths)
    text = stackprof("--text", "--limit", "1000", *paths)
    rows = text.scan(/^ +(\d+) +\(.+?\) +(\d+) +\(.+?\) +(.+)$/).map do |total, own, name|
      { name:, self: own.to_i, total: total.to_i }
    end
    rest = Integer(text[/Samples: (\d+)/, 1]) - rows.sum { |row| row[:self] }
    { rows: [*rows, { name: "(no stack)", self: rest, total: rest }] }
  end

  # The own samples of each line of the program.
  def lines(results)
    frames = results[:frames].values.select { |frame| frame[:file].end_with?("/shop.rb") }
    rows = frames.flat_map { |frame| frame.fetch(:lines, {}).map { |line, (_, own)| { name: line, self: own } } }
    costs({ rows: })
  end

  def own_lines(path)
    rows = top(path, "--by", "line")[:rows].select { |row| row[:file]&.end_with?("shop.rb") }
    costs({ rows: rows.select { |row| row[:name].include?("Shop#") } }) { |row| row[:line] }
  end

  %w[cpu wall object custom].product(%w[raw flat]) do |mode, shape|
    it "has stackprof's own figures in the #{mode} mode, #{shape}" do
      path = dump("#{mode}-#{shape}.dump")
      ours = top(path)
      theirs = table(path)
      expect(ours[:total]).to eq(results(path)[:samples]).and be_positive
      expect(costs(ours)).to eq(costs(theirs))
      # stackprof has a row for each frame, and two frames can share a name.
      single = theirs[:rows].map { |row| row[:name] }.tally.select { |_, count| count == 1 }.keys
      expect(costs(ours, :total).slice(*single)).to eq(costs(theirs, :total).slice(*single))
      mains = theirs[:rows].select { |row| row[:name] == "<main>" }
      expect(costs(ours, :total).fetch("<main>")).to eq(mains.map { |row| row[:total] }.max)
      expect(own_lines(path)).to eq(lines(results(path)))
    end
  end

  it "has the lines of each stack where a later stackprof wrote them" do
    path = scratch_file("new.dump", Zlib.gunzip(File.binread(recorded("stackprof-0.2.28.dump.gz"))))
    expect(costs(top(path))).to eq(costs(table(path)))
    expect(own_lines(path)).to eq(lines(results(path)))
    serve = results(path)[:frames].values.find { |frame| frame[:name] == "Shop#serve" }
    rows = top(path, "--by", "line", "--app")[:rows].select { |row| row[:name] == "Shop#serve" }
    expect(costs({ rows: }, :total) { |row| row[:line] }).to eq(serve[:lines].transform_values(&:first))
  end

  it "gives the times and objects that the samples stand for" do
    cpu, wall, object = %w[cpu wall object].map { |mode| results(dump("#{mode}-raw.dump")) }
    expect(top(dump("cpu-raw.dump"), "--type", "cpu"))
      .to include(total: cpu[:samples] * 1_000_000, caveats: include(/at most once a kernel tick/))
    expect(top(dump("wall-raw.dump"), "--type", "wall")[:total]).to eq(wall[:raw_timestamp_deltas].sum * 1000)
    expect(top(dump("object-raw.dump"), "--type", "allocations")[:total]).to eq(object[:samples] * 97)
    collecting = costs(table(dump("wall-raw.dump"))).slice("(garbage collection)", "(marking)", "(sweeping)")
    expect(top(dump("wall-raw.dump"), "--label", "event=gc")[:total]).to eq(collecting.values.sum).and be_positive
  end

  it "tells gems from the application" do
    totals = costs(table(dump("wall-raw.dump")), :total)
    expect(costs(top(dump("wall-raw.dump"), "--by", "gem"))).to include("tax" => totals.fetch("Tax.due"))
    charged = costs(top(dump("wall-raw.dump"), "--app"))
    expect(charged.fetch("Shop#labels")).to eq(totals.fetch("Shop#labels"))
  end

  it "reads what the stackprof command makes of dumps, and a folder of them" do
    paths = %w[1 2].map { |name| scratch_file("run/#{name}", File.binread(dump(name))) }
    one = costs(table(paths.first))
    scratch_file("json", stackprof("--json", paths.first))
    scratch_file("folded", stackprof("--stackcollapse", paths.first))
    expect([costs(top("json")), costs(top("folded"))]).to eq([one, one.except("(no stack)")])
    scratch_file("sum", stackprof("--dump", *paths))
    expect([costs(top("sum")), costs(top("run"))]).to all(eq(costs(table(*paths))))
  end

  it "says what a dump without stacks cannot give" do
    path = dump("wall-flat.dump")
    expect(cli("top", path, "--by", "gem").stdout).to match(/^ *self +self% +gem$.*has no stacks/m)
    expect(top(path, "--by", "gem")[:rows]).to all(include(total: nil))
    expect(outcome("top", path, "--focus", "price")).to match([1, /need stacks/])
    expect(cli("convert", path, "--format", "folded"))
      .to have_attributes(stdout: satisfy { |text| !text.include?(";") }, stderr: /has no stacks/)
    cli("convert", path, "--output", "flat.pprof")
    expect(top("flat.pprof")).to include(caveats: include(/has no stacks/), rows: all(include(total: nil)))
  end

  it "warns of a folder that mixes modes" do
    %w[cpu wall].each { |mode| scratch_file("run/#{mode}", File.binread(dump("#{mode}-raw.dump"))) }
    expect(top("run")).to include(files: 1, left_out_files: 1, total: results(dump("cpu-raw.dump"))[:samples])
    expect(outcome("top", "run"))
      .to match([0, /1 of 2 profiles is left out for lack of cpu-samples. It has wall-samples/])
  end
end
