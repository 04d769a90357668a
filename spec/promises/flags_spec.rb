# frozen_string_literal: true

require_relative "support/command_batch"
require_relative "support/release"

RSpec.describe "the released flags", :once do
  include CommandBatch

  before { FileUtils.cp_r("#{Release.new("b678787").path("profiles")}/.", scratch) }

  filters = {
    "--endpoint -e" => "Shop#search", "--label -l" => "tenant=north", "--without-label" => "tenant=north",
    "--from" => "100ms", "--to" => "100ms", "--focus" => "search", "--ignore" => "index", "--app-root" => "/srv"
  }
  {
    "top before" => { "--type -t" => "wall", "--by -b" => "line", "--app -a" => "", "--sort -s" => "total",
                      "--limit -n" => "1", "--json" => "" },
    "diff before after" => { "--type -t" => "wall", "--by -b" => "file", "--no-app" => "--type allocations",
                             "--app" => "--by gem --type allocations", "--per" => "run", "--fail-above" => "10%",
                             "--noise" => "900", "--output -o" => "-", "--limit -n" => "1 --json", "--json" => "" },
    "convert before --format speedscope" => { "--format -f" => "folded", "--type -t" => "wall",
                                              "--compression -c" => "zstd-3" },
    "report before --output -" => { "--title" => "Monday", "--by -b" => "label:tenant" }
  }.each do |command, flags|
    it "change what `#{command}` prints, long and short alike" do
      groups = flags.merge(filters).to_h do |spellings, rest|
        [spellings, ["#{command} #{rest[/--.*/]}", *spellings.split.map { |flag| "#{command} #{flag} #{rest}" }]]
      end
      lines = groups.values.flatten.uniq
      results = lines.zip(commands(*lines)).to_h
      expect(results.values.map(&:stderr)).to all(be_empty)
      groups.each do |spellings, group|
        without, *with = results.values_at(*group).map(&:stdout)
        expect(with.uniq.size).to eq(1), "#{spellings} differ"
        expect(with.first).not_to eq(without), "#{spellings} changed nothing"
      end
    end
  end

  it "name the file to write" do
    commands("report before", "report before --output a.html", "report before -o b.html",
             "diff before after --output c.html", "convert before --output d.pprof", "convert before -o e.pprof.zst",
             "convert before -o f.speedscope.json", "convert before -o g.pprof -f pprof -c none")
    expect(%w[report a b c].map { |name| File.binread("#{scratch}/#{name}.html") }).to all(match(/\A<!doctype html/i))
    expect(%w[d.pprof e.pprof.zst g.pprof].map { |name| Pprof.read("#{scratch}/#{name}").encoding })
      .to eq(%i[gzip zstd none])
    expect(JSON.parse(File.read("#{scratch}/f.speedscope.json", encoding: "UTF-8"))).to include("profiles")
  end

  it "tell exec where to write and what to profile" do
    flags = { "a" => "--output a", "b" => "-o b --allocations", "c" => "-o c --heap" }
    commands(*flags.values.map { |given| "exec #{given} -- #{RbConfig.ruby.shellescape} -e 'sleep 0.05'" })
    types = flags.keys.map { |folder| Pprof.read(Dir.glob("#{scratch}/#{folder}/*.pprof").first).sample_types.keys }
    expect(types.map { |names| names & %w[cpu-time alloc-samples heap-live-size] })
      .to eq([%w[cpu-time], %w[cpu-time alloc-samples], %w[cpu-time alloc-samples heap-live-size]])
  end

  it "have doctor list every setting" do
    results = commands("doctor", "doctor --all", "doctor -a")
    expect(results.map { |result| result.stdout.include?("max_frames") }).to eq([false, true, true])
  end

  it "print help and the version" do
    names = %w[exec top report diff convert doctor]
    helps = ["--help", "-h", "help", *names.flat_map { |name| ["#{name} --help", "#{name} -h", "help #{name}"] }]
    expect(commands(*helps)).to all(have_attributes(exit_code: 0, stdout: include("datadog-profiling")))
    expect(commands("--version", "-v", "version"))
      .to all(have_attributes(exit_code: 0, stdout: /\Adatadog-profiling \d+\.\d+\.\d+/))
  end
end
