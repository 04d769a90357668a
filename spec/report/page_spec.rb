# frozen_string_literal: true

RSpec.describe "the HTML report", :once do
  include CommandLine

  browser = nil
  define_method(:page) { browser ||= Browser.new }
  after(:context) { browser&.quit } # rubocop:disable RSpec/BeforeAfterAll

  def work(endpoint, thread, state = "had cpu")
    { "trace endpoint" => endpoint, "thread id" => thread, "thread name" => "puma #{thread}", "state" => state }
  end

  def endpoints(name, hog, time)
    [{ name:, count: 5, time: { cpu_ns: hog * (10**6) } }, { name: "list", count: 1, time: },
     { name: "ping", count: 50, time: { cpu_ns: 5e7.to_i }, histogram: { 1388 => 50 } }]
  end

  def shop(second:, name: "Hog#run", hog: 3000)
    rack = ["Rack#call", "/x/gems/rack-3.0.0/rack.rb", 1]
    query = ["ActiveRecord::Querying#find_by_sql", "/x/gems/activerecord-8.0.0/querying.rb", 9]
    list = ["Shop#list", "/app/shop.rb", 2]
    item = [rack, list, ["Array#map", "/app/shop.rb", 2, 0], ["Item#price", "/app/item.rb", 8], query]
    own = work("list", "b").merge("request id" => 4 + second)
    starved = own.merge("state" => "waiting for gvl", "gvl holder" => name)
    time = { cpu_ns: 2e9.to_i, gvl_wait_ns: 3e9.to_i }
    slow = { id: 4 + second, request_id: "#{name} #{second}", endpoint: "list", thread_id: "b", time:,
             start_ns: (ProfileWriter::START.to_i + second) * (10**9) }
    audit = { gvl_wait_ns: 1, notes: ["On #{name}."] }
    writer = ProfileWriter.new(second:, endpoints: endpoints(name, hog, time), slowest_requests: [slow], audit:,
                               counts_operations: true)
    leak = ["Log#add", "/app/log.rb", 5]
    second.times { writer.add(rack, leak, heap: 900_000, labels: { "trace endpoint" => "list" }) }
    writer.add(rack, [name, "/app/hog.rb", 3], cpu: hog, at: hog, labels: work(name, "a"))
          .add(rack, list, wall: 3000, at: 3000, labels: starved)
          .add(*item, cpu: 2000, at: 5000, labels: own)
          .add_operations(*item, count: 40, time: 100, labels: own.merge("operation query" => "SELECT #{name}")).to_s
  end

  def show(name: "Hog#run", **options)
    [0, 10].each { |second| scratch_file("run/#{second}", shop(second:, name:)) }
    cli("report", "run")
    page.visit("#{scratch}/report.html", **options)
  end

  # The colour of a point of a canvas.
  def colour(view, across, down)
    page.evaluate(<<~JS)
      { const copy = new OffscreenCanvas(1, 1).getContext("2d");
        copy.drawImage(document.querySelector("##{view}-scroll canvas"), -#{across}, -#{down});
        [...copy.getImageData(0, 0, 1, 1).data] }
    JS
  end

  after do
    raise "the page complained: #{page.errors}" if page.errors.any?
    raise "the page loaded #{page.requests}" if page.requests.grep_v(/\A(file:.*html|data:,)\z/).any?
  end

  it "shows each fault with its line on the first screen" do
    show
    expect(page.texts(".finding")).to contain_exactly(
      /N\+1.*list.*40 times a request.*item\.rb:8/m, /starves.*Hog#run.*hog\.rb:3/im, /hot line.*hog\.rb:3/im,
      /leak.*from 0 to 9\.00 MB.*log\.rb:5/im
    )
    expect(page.evaluate("document.querySelector('.findings').getBoundingClientRect().bottom")).to be < 720
    expect(page.texts("tbody tr").map(&:split)).to include(%w[Hog#run 10 600 ms 600 ms], %w[activerecord 4.00 s 40.0%])
    expect(page.text(".warnings")).to eq("On Hog#run.")
  end

  it "goes from a finding to its line in the flame graph, by keyboard alone" do
    show
    page.press("Tab", "Tab", *["Tab"] * (1 + page.texts(".finding").index { _1.include?("N+1") }), "Enter")
    expect(page.text("#flame-status")).to match(/Item#price.*item\.rb:8.*Total 4\.00 s \(40\.0%\)/m)
    page.press("ArrowDown")
    expect(page.text("#flame-status")).to start_with("activerecord")
    page.press("g", "ArrowDown")
    expect(page.text("#flame-status")).to start_with("Rack#call")
    page.press("i", "ArrowDown", "ArrowRight")
    expect(page.text("#flame-status")).to match(/find_by_sql.*Self 4\.00 s/m)
  end

  it "zooms, searches and changes type and endpoint" do
    show
    page.press("2", "/", *"hog.RB".chars)
    expect(page.text("#flame-matches")).to eq("Matches 60.0% (6.00 s)")
    expect(colour("flame", 600, 28)).to eq([240, 142, 224, 255])
    page.click("#flame-scroll canvas", [1100, 35])
    page.click("#flame-scroll canvas", [20, 35])
    expect(page.text("#flame-status")).to start_with("Shop#list")
    page.press("Escape", "ArrowDown", "ArrowRight", "ArrowLeft")
    expect(page.text("#flame-status")).to start_with("Hog#run")
    page.choose("#flame-kind", "Wall time")
    page.choose("#flame-endpoint", "list")
    expect(page.text("#flame-status")).to include("Total 10.0 s")
  end

  it "goes from a slow request to its thread in the timeline" do
    show
    page.click("#slowest .link")
    expect(page.text("#timeline-status")).to match(/puma b.*GVL wait 100%.*shop\.rb:2/m)
    page.press("ArrowUp")
    expect(page.text("#timeline-status")).to match(/puma a.*CPU 100%.*hog\.rb:3/m)
    page.press("Escape")
    expect([colour("timeline", 300, 40), colour("timeline", 300, 70)]).to eq([[63, 115, 224, 255], [226, 83, 61, 255]])
    expect { page.drag("#timeline-scroll canvas", [300, 40], [400, 40]) }
      .to change { page.text("#timeline-range").to_f }.from(15).to(be_between(1, 2))
  end

  it "gives percentiles, and a slow request's ID, operations and own flame graph" do
    show(name: "<b>")
    expect(page.texts("tbody tr").map(&:split)).to include(%w[ping 100 1.00 ms 1.00 ms 996 µs 996 µs 996 µs])
    page.click("[title='<b> 10'] button")
    expect(page.text("#request")).to match(/list · <b> 10.*like the usual request.*SELECT <b>\s+query\s+40\s+100 ms/m)
    page.click("#request button")
    expect(page.text("#flame-status")).to match(/All.*Total 5\.00 s/m)
  end

  it "follows the system's theme, and a key" do
    show(scheme: "dark")
    expect { page.press("t") }.to change { page.evaluate("getComputedStyle(document.body).backgroundColor") }
      .from("rgb(16, 19, 25)").to("rgb(244, 245, 248)")
  end

  it "keeps names as text" do
    name = "</script><!--<img src=x onerror=console.log(1)>&amp;/*DATA*/\u202E"
    show(name:)
    spelled = name.sub("\u202E") { "\\u202e" }
    expect(page.text(".finding.gvl h3")).to eq(spelled)
    page.press("2", "ArrowDown")
    expect(page.text("#flame-status b")).to eq(spelled)
    page.press("3")
    expect(page.texts("#timeline-endpoint option")).to include(spelled)
    expect(page.evaluate("document.images.length")).to eq(0)
  end

  it "names a leak's holder as text, says where the memory is, and goes to a gem's line" do
    holder = "Thread.current[:<img src=x>]"
    4.times do |step|
      memory = { rss: 2e8.to_i, malloc_free: 6e7.to_i, other: 1.4e8.to_i, shared_with_parent: 5e7.to_i }
      writer = ProfileWriter.new(second: 10 * step, memory:, audit: { bytes_per_sample: 0 })
      writer.add(["Stats#note", "/x/gems/stats-2.0/stats.rb", 7],
                 heap: step * (10**7), labels: { "retainer" => holder, "retainer path" => "#{holder} → String" })
      scratch_file("run/#{step}", writer.to_s)
    end
    cli("report", "run")
    page.visit("#{scratch}/report.html")
    expect(page.texts(".finding")).to match([include("MEMORY LEAK", "Held by #{holder}."), /fragmentation.*ARENA/im])
    expect(page.texts(".card")).to include(/Where the memory is.*60\.0 MB\s30\.0%.*shares 50\.0 MB.*\(15\.0%\)/m,
                                           include("Who holds the heap", "#{holder} → String", "stats/stats.rb:7"))
    page.click(".finding button")
    expect(page.text("#flame-status")).to match(/Stats#note.*30\.0 MB/m)
  end

  it "colours what grew in a differential flame graph" do
    cli("diff", scratch_file("a", shop(second: 0)), scratch_file("b", shop(second: 0, hog: 6000)), "-o", "diff.html")
    page.visit("#{scratch}/diff.html")
    expect(page.texts("tbody tr")).to include(/hog\.rb:3.*600 ms\s1\.20 s\s\+100\.0%\sGrew/m)
    page.press("2", "ArrowDown")
    expect(page.text("#flame-status")).to include("Hog#run", "+100.0%")
    expect([colour("flame", 600, 28), colour("flame", 1200, 28)].map { |red, _, blue| red > blue }).to eq([true, false])
  end

  it "opens a profile of another producer, and an empty selection" do
    cli("report", fixture("profiles/go-heap.pprof"))
    page.visit("#{scratch}/report.html")
    expect(page.text("#view-summary")).to include("inuse_space", "main.main.func1")
    cli("report", fixture("profiles/go-heap.pprof"), "--focus", "nothing")
    page.visit("#{scratch}/report.html")
    expect(page.text(".warnings")).to eq("No samples match.")
    page.press("2", "ArrowDown", "i")
    expect(page.text("#flame-status")).to eq("No samples here.")
  end
end
