# frozen_string_literal: true

require_relative "mark"

# `database` is :sqlite or :postgresql.
RSpec.shared_examples "an application with planted faults" do |rails, database|
  marks = PlantedFaults::Mark
  truths = {}
  summaries = {}

  before(:context) do # rubocop:disable RSpec/BeforeAfterAll
    stack = RailsStacks.find(rails) or skip RailsStacks.missing(rails)
    skip "needs taskset" unless system("taskset", "--version", out: File::NULL)

    trial = PlantedFaults::Trial.new(stack, database_url: (Postgres.database if database == :postgresql))
    PlantedFaults::Trial::SCENARIOS.each_key do |scenario|
      run = trial.play(scenario)
      truths[scenario] = run.json.merge(warnings: run.warnings)
      summaries[scenario] = run_command(*CommandLine::ARGV, "summary", run.output_dir, "--json").then do |summary|
        JSON.parse(summary.stdout, symbolize_names: true)
      end
    end
  end

  define_method(:findings) { |*scenarios| summaries.slice(*scenarios).values.flat_map { _1.fetch(:findings) } }

  let(:all_findings) { findings(*summaries.keys) }
  let(:summary) { summaries.fetch("time") }
  let(:sent) { truths.fetch("time").fetch(:requests) }

  def listing(heading, findings)
    rows = findings.map { "#{_1[:kind]} in #{_1[:endpoint].inspect} at #{_1[:file]}:#{_1[:line]}: #{_1[:text]}" }
    [heading, *(rows.empty? ? ["(none)"] : rows)].join("\n  ")
  end

  def expect_none(wrong) = expect(wrong).to(be_empty, listing("These findings are false:", wrong))

  def expect_finding(fault, endpoint: fault.endpoint, **more)
    found = findings(fault.scenario)
    wanted = { kind: fault.kind, endpoint:, file: fault.file, line: fault.line, **more }
    expect(found.grep(include(wanted))).not_to be_empty, listing("No finding has #{wanted}:", found)
  end

  # The least and the most that the profiler can have measured at this percentile, by nearest rank, give or take 1%.
  def bounds(requests, percent)
    rank = (requests.size * percent / 100r).ceil - 1
    least, most = %i[inner_ns wall_ns].map { |key| requests.map { _1[key] }.sort[rank] }
    (0.99 * least)..(1.01 * most)
  end

  it "runs on that Rails and that database, with no message from the profiler" do
    adapter = database == :sqlite ? "sqlite3" : "postgresql"

    expect(truths.values).to all include(rails: start_with("#{rails}."), adapter:, warnings: [])
  end

  marks.faults.each do |fault|
    case fault.kind
    when "fragmentation"
      it "finds fragmentation in the process, with no line but the one that raised the peak" do
        found = findings(fault.scenario)
        ours = found.select { _1[:kind] == fault.kind }

        expect(ours).not_to be_empty, listing("There is no fragmentation among:", found)
        expect_none(ours.reject { _1[:endpoint].nil? && (_1[:line].nil? || fault.at?(_1)) })
      end
    when "n_plus_one"
      it "finds #{fault} at its line, with its count" do
        expect_finding(fault, text: /\b40 times a #{fault.endpoint.end_with?("Job") ? "(request|job)" : "request"}/)
      end
    else
      it("finds #{fault} at its line") { expect_finding(fault) }
    end

    next unless fault.never

    it "does not take #{fault} for #{fault.never}" do
      expect_none(all_findings.select { _1[:kind] == fault.never && _1[:endpoint] == fault.endpoint })
    end
  end

  it "finds nothing at an innocent line" do
    expect_none(all_findings.select { |finding| marks.innocents.any? { _1.at?(finding) } })
  end

  it "finds nothing in an innocent endpoint" do
    served = truths.values.flat_map { _1[:requests] }.map { _1[:endpoint] }.uniq
    innocent = served - marks.faults.map(&:endpoint)

    expect(served).to include(*marks.all.filter_map(&:endpoint))
    expect_none(all_findings.select { innocent.include?(_1[:endpoint]) })
  end

  it "finds no fault of memory in the run that has none" do
    expect_none(findings("time").select { %w[leak bloat fragmentation].include?(_1[:kind]) })
  end

  it "counts the requests of each endpoint, and gives their percentiles" do
    expected = sent.group_by { _1[:endpoint] }.map do |name, requests|
      include(name:, requests: requests.size, **[50, 95, 99].to_h { [:"p#{_1}_ns", bounds(requests, _1)] })
    end

    expect(summary[:endpoints]).to match_array(expected)
  end

  it "gives the slowest requests the IDs that they were sent with" do
    expect(summaries.values.map { _1[:slowest_requests].size }).to all be_positive
    summaries.each do |scenario, one|
      by_id = truths[scenario][:requests].to_h { [_1[:request_id], _1] }
      one[:slowest_requests].each do |request|
        truth = by_id.fetch(request[:request_id]) { raise "No request was sent with the ID of #{request}" }
        expect(request).to include(endpoint: truth[:endpoint], wall_ns: bounds([truth], 100))
      end
    end
  end

  it "says that a slow call sets one request apart from the others of its endpoint" do
    overseas = sent.select { _1[:endpoint] == "ShippingController#quote" }.max_by { _1[:wall_ns] }
    delay_ns = PlantedFaults::Trial::DELAYS.fetch("/quotes/overseas") * 1e9
    call = { kind: "host", name: /\A127\.0\.0\.1:\d+\z/, count: 1, time_ns: delay_ns..overseas[:wall_ns] }

    expect(summary[:slowest_requests])
      .to include(include(request_id: overseas[:request_id], operations: include(include(call)), difference: /\w/))
  end
end
