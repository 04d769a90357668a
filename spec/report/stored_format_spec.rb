# frozen_string_literal: true

# The fixture was written by 0.1.0. It must never be replaced: a new format gets a fixture of its own.
RSpec.describe "a stored profile of format 1", :once do
  include CommandLine

  let(:path) { fixture("profiles/format-1.pprof") }

  it "has the totals that another reader finds in it" do
    stored = Pprof.read(path)
    types = %w[cpu-time wall-time alloc-samples heap-live-size]
    expect(types.map { |type| cli_json("top", path, "--type", type)[:total] })
      .to eq(types.map { |type| stored.samples.total(type) }).and all(be_positive)
  end

  it "keeps its request counts, its labels and the application's lines" do
    endpoints = cli_json("top", path, "--type", "wall", "--by", "endpoint", "--label", "tenant=a")[:rows]
    expect(endpoints.to_h { |row| row.values_at(:name, :requests) })
      .to eq("Shop#index" => 20, "Shop#search" => 20, "Shop#show" => 20)
    expect(cli_json("top", path, *%w[--type heap --app --by line --endpoint Shop#search])[:rows])
      .to start_with(include(file: "shop.rb", line: 4))
  end

  it "makes a report with its slowest requests and GVL holders, and equals itself" do
    page = cli("report", path, "--output", "-").stdout
    report = JSON.parse(page[%r{"application/json">(.*?)</script>}, 1]).fetch("report")
    expect([report["title"], report["slowest"].size]).to eq(["shop", 20])
    expect(report.dig("summary", "gvl_holders")).to include(include("name" => "Shop#index"))
    expect(cli("diff", path, path, "--fail-above", "0").stdout).to end_with("No change exceeds noise.\n")
  end
end
