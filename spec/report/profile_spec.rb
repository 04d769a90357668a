# frozen_string_literal: true

require "datadog_profiling/profile"

RSpec.describe DatadogProfiling::Profile do
  include CommandLine

  subject(:profile) { described_class.new(bytes) }

  let(:bytes) do
    ProfileWriter.new
                 .add(["Shop#index", "/app/shop.rb", 4], ["JSON.dump", "/x/gems/json-2.9.0/json.rb", 9],
                      cpu: 30, at: 30, labels: { "tenant" => "a" })
                 .add(["Shop#show", "/app/shop.rb", 9], cpu: 10, wall: 50, at: 5000).to_s
  end

  def names(**options) = profile.top(**options).map { |row| row[:name] }

  it "lists rows as the command does" do
    row = { name: "Shop#index", file: "shop.rb", line: 4, self: 30_000_000, total: 30_000_000 }
    expect(profile.top(by: :line, app: true, limit: 1)).to eq([row])
    expect(profile.top(type: :wall)).to eq(cli_json("top", profile.write("#{scratch}/a"), "-t", "wall")[:rows])
  end

  it "groups and filters" do
    expect(names(by: "label:tenant")).to eq(["a", "(no tenant)"])
    expect(names(app: true, labels: { tenant: %i[a b] })).to eq(["Shop#index"])
    expect([names(ignore: /json\.DUMP/i), names(from: 1),
            names(from: ProfileWriter::START + 1)]).to all(eq(["Shop#show"]))
  end

  it "raises on a wrong option and on bytes that are no profile" do
    expect { profile.top(group: :line) }.to raise_error(ArgumentError, "unknown keyword: :group")
    expect { profile.top(type: :gpu) }.to raise_error(ArgumentError, /no sample type "gpu"/)
    expect { described_class.new(bytes[0..-30]).top }.to raise_error(ArgumentError, "the profile is cut short")
  end

  it "writes gzip through a link, and leaves nothing else behind" do
    File.symlink(scratch_file("real.pprof", "old"), "#{scratch}/link.pprof")
    profile.write("#{scratch}/link.pprof")
    expect(Zlib.gunzip(File.binread("#{scratch}/real.pprof"))).to eq(bytes)
    expect { profile.write("#{scratch}/no/where") }.to raise_error(Errno::ENOENT, %r{no/where})
    expect(Dir.children(scratch)).to contain_exactly("real.pprof", "link.pprof")
  end
end
