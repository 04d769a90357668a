# frozen_string_literal: true

require_relative "support/additions"
require_relative "support/command_batch"
require_relative "support/release"

Release.all.each do |release|
  RSpec.describe "the profiles that #{release.name} stored" do
    include Additions
    include CommandBatch

    let(:stored) { release.profile_paths.to_h { |path| [path.shellescape, Pprof.read(path)] } }

    # The estimates of `diff` may improve, so only their keys are held. Its verdicts are held whole.
    def without_estimates(data)
      case data
      when Array then data.map { |item| without_estimates(item) }
      when Hash
        estimates = { noise: [Numeric, Numeric], impact_percent: Object, drift: Object }
        data.to_h { |key, value| [key, (value && estimates[key]) || without_estimates(value)] }
      else data
      end
    end

    # The first release gave a time range its share of the requests by its length, which was wrong. The profiles list
    # every request, so the true count of those that ended in the range takes its place.
    def corrected(answer)
      range = { "--by endpoint --from 100ms" => (1e8..), "--by endpoint --to 0.1s" => (..1e8) }
              .find { |flags, _| answer[:question].include?(flags) }&.last
      return answer unless range

      counts = requests_ending_in(range).map { _1[:endpoint] }.tally
      rows = answer[:output][:rows].map do |row|
        row.merge(requests: counts[row[:name]]).select do |key, _|
          row.key?(key)
        end
      end
      answer.merge(output: answer[:output].merge(rows:))
    end

    def requests_ending_in(range)
      profiles = stored.select { |path, _| path.include?("/before/") }.values
      start = profiles.map(&:time_nanos).min
      requests = profiles.flat_map { _1.metadata[:slowest_requests] }
      requests.select { range.cover?(_1[:start_ns] + _1[:time].values.sum - start) }
    end

    # Folded stacks tell required files apart by their paths. Merged again, they must be what the release gave.
    def lines_of(result, question)
      lines = result.stdout.lines(chomp: true)
      return lines.sort unless question.include?("folded")

      stacks = lines.map { |line| line.rpartition(" ") }.group_by { _1.first.gsub(/<top \(required\)>\K [^;]+/, "") }
      stacks.map { |stack, parts| "#{stack} #{parts.sum { Integer(_1.last) }}" }.sort
    end

    def totals(profile) = profile.sample_types.to_h { |type, _| [type, profile.samples.total(type)] }

    %w[top diff convert].each do |command|
      it "get the same answers from #{command}", :once do
        answers = release.answers.select { |answer| answer[:question].start_with?(command) }.map { corrected(_1) }
        results = commands(*answers.map { |answer| answer[:question] }, chdir: release.path)
        broken = answers.zip(results).flat_map do |answer, result|
          next "#{answer[:question]}: #{result.stderr}" unless result.stderr.empty?

          output = answer[:output].is_a?(Hash) ? result.json : lines_of(result, answer[:question])
          breaks(without_estimates(answer.except(:question)), { **result.to_h, output: }, "#{answer[:question]}: ")
        end
        expect(answers).not_to be_empty
        expect(broken).to be_empty, broken.first(20).join("\n")
      end
    end

    it "have the totals that another reader finds in them", :once do
      stored.each do |path, profile|
        results = commands(*profile.sample_types.keys.map { |type| "top #{path} --type #{type} --json" })
        expect(results.to_h { |result| result.json.values_at(:type, :total) }).to eq(totals(profile))
        expect(totals(profile).values).to all(be_positive)
      end
    end

    it "keep every sample, label and piece of metadata as pprof", :once do
      stored.each do |path, profile|
        copy = Pprof.new(commands("convert #{path}").first.stdout)
        expect(copy.samples.to_a).to match_array(profile.samples.to_a)
        expect(breaks(profile.metadata, copy.metadata)).to eq([])
      end
    end

    it "keep their totals for speedscope and the Firefox Profiler", :once do
      stored.each do |path, profile|
        speedscope, firefox = commands("convert #{path} -f speedscope", "convert #{path} -f firefox").map(&:json)
        expect(speedscope[:profiles].map { |part| part[:weights].sum }).to include(*totals(profile).values)
        expect(firefox[:threads].sum { |thread| thread.dig(:samples, :weight).sum })
          .to be_within(firefox[:threads].size).of(totals(profile)["wall-time"] / 1e6)
      end
    end

    it "make a report with their slowest requests and GVL holders", :once do
      stored.each do |path, profile|
        page = commands("report #{path} --output -").first.stdout
        report = JSON.parse(page[%r{"application/json">(.*?)</script>}, 1]).fetch("report")
        expect([report["title"], report["slowest"].size]).to eq(["shop", profile.metadata[:slowest_requests].size])
        expect(report.dig("summary", "gvl_holders").map { |holder| holder["name"] })
          .to include(profile.samples.by_label("gvl holder", "wall-time").except(nil).max_by(&:last).first)
      end
    end

    it "open as a Profile, whose keywords give the rows that the command gave" do
      asked = {
        "profiles/block.pprof" => "",
        "profiles/block.pprof --type allocations --sort total" => "type: :allocations, sort: :total",
        "profiles/block.pprof --type heap --app --by line" => 'type: "heap", app: true, by: :line',
        "profiles/ruby-3.3.pprof --type wall --by endpoint --label tenant=a" =>
          'type: :wall, by: :endpoint, labels: { tenant: "a" }'
      }
      calls = asked.map { |line, keywords| "stored(#{line.split.first.dump}).top(#{keywords})" }
      run = run_ruby(<<~RUBY, chdir: release.path)
        require "datadog-profiling"
        require "json"
        def stored(path) = DatadogProfiling::Profile.new(File.binread(path))
        puts JSON.generate([#{calls.join(", ")}])
      RUBY
      rows = release.answers.to_h { |answer| answer.values_at(:question, :output) }
      expect(breaks(asked.keys.map { |line| rows.fetch("top #{line} --json")[:rows] }, run.json)).to eq([])
    end
  end
end
