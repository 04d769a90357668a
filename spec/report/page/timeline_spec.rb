# frozen_string_literal: true

require_relative "support/page"

RSpec.describe "the report's timeline", :once do
  include_context "with the report in a browser"

  def seconds = page.text("#timeline-range").to_f

  in_every_look do
    it "opens a slow request with its total, its split and who kept it waiting" do
      show
      page.click_on("list", within: "#slowest")
      expect(page.text("#timeline-request").gsub(/\s+/, " ")).to end_with(
        "Total 6.00 s CPU 2.00 s GVL wait 3.00 s Lock or join 600 ms Network 400 ms " \
        "GVL held most by Hog#run Locks held most by ReceiptJob"
      )
      page.press("ArrowLeft")
      expect(status("timeline")).to match(/\Apuma b.*GVL wait 100%.*shop\.rb:2/)
      page.press("ArrowUp")
      expect(status("timeline")).to match(/\Apuma a.*CPU 100%.*hog\.rb:3/)
    end

    it "draws a slow request in full whatever was chosen before, and lets go of it on Esc" do
      show("timeline")
      expect { page.choose("#timeline-endpoint", "ReceiptJob") }
        .to change { lane_colours(1).key?(palette(:cpu)) }.to(false)
      page.press("1")
      page.click_on("list", within: "#slowest")
      expect(lane_colours(1).keys).to include(*palette(:cpu, :gvl))
      marks = -> { colours("timeline", narrow? ? 116 : 84).fetch(palette(:text), 0) }
      expect { page.press("Escape") }.to change(&marks).from(be > 0.3).to(be < 0.02)
      expect([seconds, page.text("main")]).to match([39, satisfy { !_1.include?("Total") }])
    end

    it "zooms by dragging, and keeps its range in the address" do
      show("timeline")
      expect { page.drag("#timeline-scroll canvas", [240, 60], [300, 60]) }
        .to change { seconds }.from(39).to(be_between(2, 8))
      expect { page.reload }.not_to(change { page.text("#timeline-range") })
      page.back
      expect(seconds).to eq(39)
    end

    it "gives each kind of wait the colour that it has in the bars, the flame graph and their legends" do
      waits = { "GVL wait" => :gvl, "Lock or join" => :lock, "Network" => :network }
      %w[summary requests?request=0 waits flame?type=wall-time timeline].each do |address|
        show(address)
        swatches = page.evaluate(<<~JS)
          [...document.querySelectorAll(".legend .swatch")].filter((it) => it.checkVisibility())
            .map((it) => [it.parentNode.innerText.replace(/ \\d.*/, ""), getComputedStyle(it).backgroundColor])
        JS
        own = swatches.uniq.select { waits[_1.first] }.map { [_1, format("#%02x%02x%02x", *_2.scan(/\d+/))] }
        expect(own).to match_array(waits.transform_values { palette(_1) }.to_a)
      end
      expect(lane_colours(1).keys).to include(*palette(*waits.values))
      show("flame?type=wall-time&endpoint=list")
      expect([1, 3].flat_map { |row| colours("flame", 23 + (20 * row)).keys }).to include(*palette(*waits.values))
    end
  end
end
