# frozen_string_literal: true

require "datadog_profiling/testing/baseline_file"

RSpec.describe "the file of baselines", :once do
  include CommandLine

  let(:namespace) { DatadogProfiling.const_get(:Testing) }
  let(:good) { File.binread(fixture("baselines-format-1.json")) }

  def file(text) = namespace::BaselineFile.new(scratch_file("baselines.json", text))

  def outcome_of(text)
    file(text)["cart"]&.total
  rescue namespace::BaselineFile::Unreadable => e
    e.message.delete_prefix("#{scratch}/baselines.json ")
  end

  it "reads what editors save, and says what is wrong with the rest" do
    expect([good, "\xEF\xBB\xBF".b + good.gsub("\n", "\r\n")].map { |text| outcome_of(text) }).to eq([3, 3])
    {
      "" => "is not valid JSON", "[]" => "is not a file of baselines", "\xFF" => "is not UTF-8",
      good.sub(": 1", ": 2") => "has format 2, and this release reads 1",
      good.sub("  1,", "  1.5,") => 'has a damaged baseline "cart"',
      good.sub("\n", "\n<<<<<<< HEAD\n") => "has an unresolved merge conflict"
    }.each { |text, message| expect(outcome_of(text)).to eq(message) }
  end

  it "loses nothing when processes record at once" do
    shared = file(good)
    baseline = namespace::Baseline.new({ "a.rb A#a" => [7] })
    Array.new(4) { |worker| fork { exit!(10.times { |at| shared["#{worker} #{at}"] = baseline } && 0) } }
         .each { |pid| Process.wait(pid) }
    expect(JSON.parse(File.read(shared.path))["baselines"].size).to eq(41)
  end

  # MUTATIONS makes the run longer.
  it "gives a count or a message whatever the damage, and can then be updated" do
    random = Random.new(1)
    pieces = ["null", "-1", "1e999", "[]", "{}", '"x"', '"\\ud800"', '"\\udc00"', "[" * 200, "\xFF".b, "\0", ","]
    outcomes = Array.new(Integer(ENV.fetch("MUTATIONS", 600))) do
      tokens = good.scan(/"[^"]*"|\S/)
      random.rand(1..2).times do
        tokens[random.rand(tokens.size), [1, 1, 0, 5].sample(random:)] = pieces.sample(random:)
      end
      outcome = outcome_of(tokens.join)
      file(tokens.join)["new"] = namespace::Baseline.new({}) unless outcome.is_a?(String)
      outcome
    end
    expect(outcomes).to include(3, "is not valid JSON", 'has a damaged baseline "cart"')
  end
end
