# frozen_string_literal: true

require_relative "answers"

RSpec.describe "the files of vernier, rbspy, py-spy and speedscope", :once do
  include Answers

  def expect_figures(answer, theirs)
    expect(answer[:total]).to eq(theirs.fetch("total"))
    expect(costs(answer)).to eq(theirs.fetch("self"))
    expect(costs(answer, :total)).to eq(theirs.fetch("totals"))
  end

  describe "vernier" do
    let(:wall) { recorded("vernier-wall.json.gz") }
    let(:theirs) { JSON.parse(figures("vernier.json")).fetch("vernier-wall.json.gz") }

    it "has its figures for wall time, allocations and retained memory" do
      expect_figures(top(wall), theirs)
      expect_figures(top(wall, "--type", "allocations"), theirs.fetch("allocations"))
      expect_figures(top(recorded("vernier-retained.json.gz")),
                     JSON.parse(figures("vernier.json")).fetch("vernier-retained.json.gz"))
    end

    it "has its threads, its categories and the interval that it leaves out" do
      expect(costs(top(wall, "--by", "thread"))).to eq(theirs["threads"])
      expect(costs(top(wall, "--by", "label:state")))
        .to eq(theirs["categories"].transform_keys("stalled" => "waiting for gvl"))
      expect(top(wall, "--type", "wall")).to include(total: theirs["total"] * theirs["interval_us"] * 1000,
                                                     duration_ns: be_within(5e6).of(theirs["seconds"] * 1e9))
    end

    it "has its lines and gems" do
      rows = top(wall, "--by", "line")[:rows].select { |row| row[:name].include?("Shop#") }
      expect(costs({ rows: }) { |row| row[:line].to_s }).to eq(theirs["shop_lines"])
      expect(costs(top(wall, "--by", "gem"))).to include("tax" => theirs["totals"]["Tax.due"],
                                                         "stdlib" => theirs["totals"]["Set#initialize"])
    end

    it "has the times of its cpuprofile as speedscope has, and one for the last sample" do
      expected = JSON.parse(figures("speedscope.json")).dig("vernier.cpuprofile", "self").transform_values { _1 * 1000 }
      expect(costs(top(recorded("vernier.cpuprofile.gz")))).to match(expected.merge("Thread#join" => be < 2e6))
    end

    it "makes a report with a flame graph and a timeline" do
      cli("report", wall)
      page = Browser.new
      page.visit(File.join(scratch, "report.html"))
      expect(page.text("body")).to include("shop.rb:12", "Sampled allocations", "does not write its interval")
      page.press("2", "3")
      page.click("#timeline-idle")
      page.press("3")
      busy = Array.new(3) { page.text("#timeline-status b").tap { page.press("ArrowDown") } }
      expect([busy.uniq, page.text("#timeline-legend")]).to match([%w[record.rb worker], include("CPU")])
      expect(page.errors).to be_empty
    ensure
      page&.quit
    end
  end

  describe "rbspy" do
    # Its summary has the own and the total percentage of each method, which it tells apart by its last line too.
    def summary(name)
      rows = figures(name).scan(/^ *([\d.]+) +([\d.]+)  (.+) - (.+):\d+$/)
      rows.select! { |*, file| file.match?(/shop|tax|set/) }
      rows.to_h { |own, total, method, file| [[method, File.basename(file)], [own, total]] }
    end

    def percentages(answer)
      answer[:rows].to_h do |row|
        shares = row.values_at(:self, :total).map { |cost| format("%.2f", 100.0 * cost / answer[:total]) }
        [[row[:name], File.basename(row[:file].to_s)], shares]
      end
    end

    it "has the figures of its summary" do
      { "rbspy.folded.gz" => "rbspy.txt", "rbspy.speedscope.json.gz" => "rbspy.txt",
        "rbspy-forks.speedscope.json.gz" => "rbspy-forks.txt" }.each do |file, name|
        expect(summary(name)).to include(%w[serve shop.rb], %w[due tax.rb])
        expect(percentages(top(recorded(file), "--type", "samples"))).to include(summary(name))
      end
    end

    it "has the same times in speedscope's format as in pprof" do
      seconds = JSON.parse(figures("speedscope.json")).dig("rbspy.speedscope.json", "total")
      answer = top(recorded("rbspy.speedscope.json.gz"))
      expect(answer[:total]).to eq((seconds * 1e9).round)
      expect(costs(top(recorded("rbspy.pprof")))).to eq(costs(answer))
    end

    it "takes no C function for a file of the application" do
      %w[rbspy.pprof rbspy.folded.gz].each do |file|
        expect(costs(top(recorded(file), "--app", "--by", "file")).keys)
          .to contain_exactly("/tmp/shop/shop.rb", "(outside the app)")
      end
    end
  end

  describe "py-spy" do
    it "has the samples that it reported" do
      expect(top(recorded("py-spy.folded.gz"))[:total]).to eq(245)
      expect(top(recorded("py-spy.speedscope.json.gz"), "--type", "samples")[:total]).to eq(223)
      expect(top(recorded("py-spy.folded.gz"), "--by", "line")[:rows].first).to include(file: "cart.py", line: 2)
    end
  end

  describe "speedscope" do
    { "speedscope-evented.json" => 1e3, "py-spy.speedscope.json" => 1e9 }.each do |name, unit|
      it "has the figures that it shows for #{name}" do
        theirs = JSON.parse(figures("speedscope.json")).fetch(name)
        own, totals = theirs.values_at("self", "totals").map { |all| all.transform_values { (_1 * unit).round } }
        answer = top(recorded("#{name}.gz"))
        # It leaves out the samples that have no frame.
        expect(costs(answer).except("(no stack)")).to eq(own)
        expect(costs(answer, :total).slice("price", "Shop#price", "Tax.due", "add", "Kernel#sleep"))
          .to eq(totals.slice("price", "Shop#price", "Tax.due", "add", "Kernel#sleep"))
      end
    end
  end

  it "converts each to every format with its total, in any compression" do
    %w[vernier-wall.json.gz rbspy.speedscope.json.gz stackprof-0.2.28.dump.gz].each do |name|
      expected = top(recorded(name))
      %w[a.pprof a.folded.zst a.speedscope.json].each do |output|
        cli("convert", recorded(name), "--output", output)
        type = output.include?("folded") ? "samples" : expected[:type]
        # Folded stacks have the file after this name.
        found = costs(top(output, "--type", type)) { |row| row[:name].sub(/(?<=<top \(required\)>) .*/, "") }
        expect(found).to eq(costs(expected))
      end
      expect(Pprof.read(File.join(scratch, "a.pprof")).samples.total(expected[:type])).to eq(expected[:total])
    end
  end
end
