# frozen_string_literal: true

require_relative "support/page"

RSpec.describe "the report's summary", :once do
  include_context "with the report in a browser"

  def figures = page.texts("#view-summary dt").zip(page.texts("#view-summary dd")).to_h

  in_every_look do
    it "shows each fault with its line, and the tables" do
      show
      expect(page.texts(".finding")).to include(
        /N\+1.*list.*40 times a request.*item\.rb:3/m, /starves.*Hog#run.*hog\.rb:3/im,
        /leak.*from 0 to 30\.0 MB.*Held by Thread.current.*log\.rb:5/im
      )
      expect(page.texts(".finding p code")).to include("SELECT Hog#run")
      expect(rows("#view-summary")).to include(
        ["Hog#run", "20", "600 ms", "600 ms", "", "", "", ""], ["activerecord", "6.00 s", "25.0%"],
        ["ping", "20", "1.00 ms", "1.00 ms", "996 µs", "996 µs", "996 µs", ""]
      )
      expect([page.text(".warnings"), figures]).to match(["On Hog#run.", include("GVL wait" => "12.4 s")])
      page.click_on("Live heap")
      expect(rows("#summary-lines")).to eq([["log.rb:5 Log#add · list", "30.0 MB", "100.0%"]])
    end

    it "goes from a finding to its line in the flame graph, by keyboard alone" do
      show
      links = page.texts(".finding a")
      page.press("Tab", "Tab", *["Tab"] * (1 + links.index("item.rb:3")), "Enter")
      expect(status).to start_with("Item#price item.rb:3")
      page.press("ArrowDown")
      expect(status).to start_with("activerecord")
    end

    it "shows the figures of a bar to the keyboard" do
      show
      page.evaluate("[...document.querySelectorAll('#flame-endpoints a')].find((a) => a.innerText === 'list').focus()")
      expect { page.press("Tab") }.to change { page.text("#flame-endpoints").gsub(/\s+/, " ") }
        .to include("CPU 8.00 s GVL wait 12.0 s Lock or join 2.40 s Network 1.60 s")
    end

    it "gives the GVL wait and the slowest requests of the endpoint that it is of" do
      show(flags: %w[--endpoint ReceiptJob])
      expect(figures).to include("GVL wait" => "400 ms", "Requests and jobs" => "8")
      show(flags: %w[--endpoint ping])
      expect(figures).not_to include("GVL wait")
      expect(rows("#slowest").map(&:first)).to match_array(Array.new(4) { "ping ping #{_1}" })
    end

    it "gives the GVL wait of a time range, and whole requests" do
      show(flags: %w[--from 1.5s --to 7s])
      expect(figures).to include("GVL wait" => "1.50 s")
      requests = rows("#flame-endpoints").to_h { _1.first(2) }
      expect([requests["list"], requests.values]).to match(["1", all(match(/\A\d*\z/))])
    end

    it "keeps users' text as text, in every view" do
      name = "</script><!--<img src=x onerror=console.log(1)>&amp;#?=/*DATA*/\u202E#{"W" * 60}"
      spelled = name.sub("\u202E") { "\\u202e" }
      show(name:, flags: %w[--source-root .])
      expect(page.text(".finding.gvl h3")).to eq(spelled)
      page.click_on(spelled, within: "#flame-endpoints")
      page.reload
      page.press("2", "ArrowDown")
      expect(page.text("#flame-status b")).to eq(spelled)
      %w[timeline?request=0 methods methods?method=Item%23price requests?request=0 operations waits memory
         exceptions].each do |address|
        show(address, name:, flags: %w[--source-root .])
        expect(page.text("main")).to include(name[0, 40])
        expect(page.evaluate("document.images.length") + page.errors.size).to eq(0)
        expect(page.evaluate(ReportPage::FAULTS)).to be_empty
      end
    end
  end

  it "has its first findings on the first screen" do
    show
    expect(page.evaluate("document.querySelector('.finding').getBoundingClientRect().bottom")).to be < 720
  end

  it "follows the system's theme, and a key", look: { scheme: "dark" } do
    show
    expect { page.press("t") }.to change { page.evaluate("getComputedStyle(document.body).backgroundColor") }
      .from("rgb(16, 19, 25)").to("rgb(244, 245, 248)")
  end

  it "opens a profile of another producer, and an empty selection" do
    cli("report", fixture("profiles/go-heap.pprof"))
    open_page("#{scratch}/report.html")
    expect([page.text("#view-summary"), page.texts("[role=tab]")])
      .to match([include("inuse_space", "main.main.func1"), ["Summary", "Flame graph", "Methods"]])
    cli("report", fixture("profiles/go-heap.pprof"), "--focus", "nothing")
    open_page("#{scratch}/report.html")
    expect(page.text(".warnings")).to eq("No samples match.")
    page.press("2", "ArrowDown", "i", "/", "a", "Enter")
    expect(status).to eq("No samples here.")
  end

  it "shows something sound for an address that names nothing" do
    addresses = %w[nowhere flame?zoom=h99999999&type=x&request=77 flame?zoom=s3.9&invert=1&search=%E0%A4%A
                   timeline?from=x&to=-5 timeline?from=9e99&to=1&request=-1 methods?method=All
                   requests?request=constructor waits?label:x=y]
    addresses.each do |address|
      show(address)
      expect([page.text("main").size, page.errors]).to match([be > 20, be_empty]), address
    end
    show("flame?endpoint=gone")
    expect([status, page.evaluate("document.querySelector('#flame-endpoint').selectedOptions[0].text")])
      .to eq(["No samples here.", "gone"])
  end

  it "stays under 10 MB, keeps its total and says what it has merged, if the stacks do not fit" do
    random = Random.new(1)
    writer = ProfileWriter.new.add(Shop::JOB, cpu: 10_000)
    1000.times { writer.add(*Array.new(30) { [*Array.new(2) { random.bytes(150).unpack1("H*") }, 1] }, cpu: 10) }
    cli("report", scratch_file("run", writer.to_s))
    open_page("#{scratch}/report.html", "flame?search=Receipt")
    expect([File.size("#{scratch}/report.html"), status, page.text("#flame-matches")])
      .to match([be < 10_000_000, include("Total 20.0 s"), "Matches at least 50.0% (10.0 s)"])
    page.click("#tab-methods")
    expect(page.text("main")).to include("totals may be too low")
  end

  it "says so if its data is damaged" do
    show
    file = scratch_file("cut.html", File.read(page.address[%r{//([^#]*)}, 1]).sub(%r{(?<=text/plain">H4sI).{400}}, ""))
    open_page(file, "flame")
    expect(page.text("main")).to include("The file is damaged")
  end
end
