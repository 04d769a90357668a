# frozen_string_literal: true

require_relative "support/page"

RSpec.describe "the report's flame graph", :once do
  include_context "with the report in a browser"

  def search(text) = page.press("/", *text.chars)

  def view
    fields = "[...document.querySelectorAll('#view-flame :is(select, input)')].map((it) => it.checked || it.value)"
    [page.evaluate(fields), page.text("#flame-matches"), (1..3).map { |row| flame_colours(row) }]
  end

  # The status line of each box of the cursor's row.
  def along = Array.new(8) { status.tap { page.press("ArrowRight") } }.uniq

  in_every_look do
    it "zooms, searches and changes type and endpoint" do
      show
      page.press("2")
      search("hog.RB")
      expect([page.text("#flame-matches"), flame_colours(1)[palette(:match)]])
        .to match(["Matches 50.0% (12.0 s)", be_within(0.03).of(0.5)])
      width = page.evaluate("document.querySelector('#flame-scroll canvas').clientWidth")
      [0.7, 0.1].each { |across| page.click("#flame-scroll canvas", [across * width, 35]) }
      expect(status).to start_with("Shop#list")
      page.press("Escape", "ArrowDown", "ArrowRight", "ArrowLeft")
      expect(status).to start_with("Hog#run")
      page.choose("#flame-kind", "Wall time")
      page.choose("#flame-endpoint", "list")
      expect(status).to include("Total 24.0 s", "GVL wait 12.0 s", "Network 1.60 s")
    end

    it "keeps the view in the address, and Back undoes each step" do
      show("flame")
      steps = [-> { page.choose("#flame-endpoint", "list") }, -> { page.choose("#flame-kind", "Wall time") },
               -> { search("item") }, -> { page.press("Enter", "Enter") }, -> { page.press("i") },
               -> { page.press("ArrowDown", "Enter") }]
      views = [view] + steps.map { |step| step.call.then { view } }
      expect(views.uniq.size).to eq(7)
      page.reload
      expect(view).to eq(views.last)
      address = page.address[/#(.*)/, 1]
      expect(Array.new(6) { page.back.then { view } }).to eq(views.reverse.drop(1))
      show(address)
      expect(view).to eq(views.last)
    end

    it "has one root for each method when it is inverted" do
      show("flame?gems=shown")
      page.press("2", "i", "ArrowDown")
      expect(along).to match([/\AHog#run.*Self 12\.0 s/, /\AString#gsub.*Self 8\.00 s \(33\.3%\)/, /Self 2\.00 s/,
                              /Self 2\.00 s/])
      page.press("g", "ArrowDown")
      expect(along).to include(/\AItem#price.*Self 8\.00 s/, /\A\(outside the app\).*Self 2\.00 s/)
        .and have_attributes(size: 4)
    end

    it "gives a search the same share with gems hidden, and marks what hides the match" do
      show("flame")
      search("Rack#")
      expect(page.text("#flame-matches")).to eq("Matches 91.7% (22.0 s)")
      page.press("Tab")
      search("find_by_sql")
      expect([page.text("#flame-matches"), flame_colours(3)[palette(:match)]])
        .to match(["Matches 25.0% (6.00 s)", be_within(0.02).of(0.25)])
    end

    it "goes to the widest match at any depth, and shows gems to reach it" do
      show("flame?gems=shown&invert=1")
      search("Shop#list")
      page.press("Enter")
      expect(status).to match(/\AShop#list.*Total 6\.00 s/)
      show("flame")
      search("Array#map")
      page.press("Enter")
      expect(status).to match(/\AArray#map.*Total 8\.00 s/)
    end

    it "keeps its zoom when gems are hidden or shown" do
      [%w[Item#price], %w[Array#map], %w[String#gsub i]].each do |name, *keys|
        show("flame?gems=shown")
        page.press("2", *keys)
        search(name)
        page.press("Enter", "Enter")
        expect(Array.new(3) { status.tap { page.press("g") } }.uniq).to match([start_with(name)])
      end
      show("flame?search=activerecord&find=1")
      page.press("Enter", "g")
      expect(status).to match(/\AActiveRecord::Querying#find_by_sql.*Total 6\.00 s/)
    end

    it "gives native frames a colour of their own" do
      show("flame?gems=shown&endpoint=ReceiptJob")
      expect([page.text("#flame-legend"), (1..3).map { flame_colours(_1).max_by(&:last).first }.uniq.size])
        .to match([include("Native code"), 3])
    end

    it "gives the whole figures of a difference, and colours what grew" do
      show_difference
      expect(rows("#view-changes")).to include(["hog.rb:3 Hog#run", "300 ms", "3.00 s", "+900.0%", "Grew"])
      page.press("2", "ArrowDown")
      expect(status).to include("+")
      reddish = flame_colours(1).sum { |colour, share| colour[1, 2].hex > colour[5, 2].hex + 40 ? share : 0 }
      expect(reddish).to be_within(0.04).of(6.0 / 8.5)
    end

    it "counts in a frame's change the stacks that only one run has" do
      runs = %w[Old New].map do |name|
        writer = ProfileWriter.new.add(Shop::RACK, Shop::JOB, Shop::QUERY, cpu: 1000)
        scratch_file(name, writer.add(["#{name}#call", Shop::RACK[1], 2], Shop::JOB, Shop::QUERY, cpu: 500).to_s)
      end
      cli("diff", *runs, "-o", "diff.html")
      %w[gems=hidden gems=hidden&type=before gems=shown&invert=1].each do |address|
        open_page("#{scratch}/diff.html", "flame?#{address}")
        page.press("2", "ArrowDown")
        expect(status).to include("Total 1.50 s → 1.50 s (+0.0%)")
      end
    end

    it "marks the matches of a search in a difference" do
      show_difference
      page.press("2")
      expect { search("shop.rb") }
        .to change { flame_colours(1)[palette(:match)] }.from(nil).to(be_within(0.02).of(2 / 8.5))
    end

    it "follows (outside the app) from the changes to its frame" do
      show_difference
      page.click_on("(outside the app)")
      expect([status, page.text("#flame-matches")])
        .to match([/\A\(outside the app\).*500 ms → 3\.00 s/, "Matches 35.3% (3.00 s)"])
    end
  end
end
