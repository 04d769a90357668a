# frozen_string_literal: true

RSpec.describe "bin/demo", :once do
  it "finds the planted faults and the job, in both workers, and writes a report" do
    run = run_command("#{RubyProcess::ROOT}/bin/demo", "8", env: { "DEMO_OUTPUT_DIR" => scratch }, timeout: 1800)
    profiles = Dir["#{scratch}/profiles/*.pprof"].map { |path| Pprof.read(path) }
    samples = Pprof::Samples.new(profiles.flat_map { |profile| profile.samples.to_a })
    first_row = ->(heading) { run.stdout[%r{^== #{heading}.*?(^[^\n]*app/[^\n]*)}m, 1] }

    expect(first_row["Hottest methods of ProductsController#index"]).to include("Product#rating")
    expect(first_row["Hottest methods of DuplicatesController#index"]).to include("DuplicateFinder#distance")
    expect(first_row["Live heap"]).to include("suggestion_cache.rb")
    expect(samples.under("ReceiptJob#perform").by_label("trace endpoint").keys).to eq ["ReceiptJob"]
    expect(profiles.map(&:metadata).select { _1[:endpoints].any? }.uniq { _1.dig(:process, :pid) }.size).to eq 2
    expect(File.read("#{scratch}/report.html")).to include("DuplicatesController#index")
  end
end
