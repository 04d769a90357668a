# frozen_string_literal: true

require_relative "support/page"

RSpec.describe "the report's pages of methods, requests, operations and memory", :once do
  include_context "with the report in a browser"

  in_every_look do
    it "lists methods, and gives the callers and callees of one over all its call sites" do
      show("methods?gems=shown")
      expect(rows("#methods").first(2)).to eq([["Hog#run hog.rb", "12.0 s", "50.0%", "12.0 s", "50.0%"],
                                               ["String#gsub", "8.00 s", "33.3%", "8.00 s", "33.3%"]])
      page.click_on("String#gsub")
      expect(rows("#callers")).to eq(
        [["ActiveRecord::Querying#find_by_sql activerecord/querying.rb:9", "6.00 s", "75.0%", ""],
         ["Item#price item.rb:4", "2.00 s", "25.0%", ""]]
      )
      page.click_on("Item#price")
      expect(rows("#callees").map { _1.first(2) })
        .to eq([["ActiveRecord::Querying#find_by_sql activerecord/querying.rb", "6.00 s"], ["String#gsub", "2.00 s"]])
      page.press("g")
      expect(rows("#view-methods .columns").map(&:first)).to eq(["Shop#list shop.rb:2", "activerecord", "String#gsub"])
    end

    it "opens a method's source from the flame graph, and warns of a changed file" do
      show("flame?search=Item%23price&find=1", flags: %w[--source-root .])
      page.press("m")
      expect(rows("#source").map { _1.values_at(1, 3, 4) }).to eq(
        [["", "2", "def price"], ["6.00 s", "3", 'find_by_sql("Hog#run") # <b>&amp;'],
         ["2.00 s", "4", "note.gsub(/a/, '')"], ["", "5", "end"]]
      )
      expect(page.text("#source")).not_to include("changed")
      show("methods?method=Hog%23run", flags: %w[--source-root .])
      expect(page.text("#source .warnings")).to include("hog.rb", "has changed")
    end

    it "has the costs of lines, and none of their text, unless it was asked for" do
      show("methods?method=Item%23price&gems=shown")
      expect(rows("#source").map { _1.values_at(0, 1, 3, 4) })
        .to eq([["", "6.00 s", "3", ""], ["2.00 s", "2.00 s", "4", ""]])
      expect([page.text("#source"), page.evaluate("document.body.innerHTML.includes('note.gsub')")])
        .to match([include("report --source"), false])
    end

    it "gives a request's operations in order, its waits with their causes, and its flame graph" do
      show
      page.click_on("Hog#run 2", within: "#slowest")
      expect(page.text("#request")).to include("list · Hog#run 2", "Total 6.00 s", "like the usual request")
      expect(rows("#request-operations").map { _1.first(5) }).to eq(
        [["api.example.com:443 host · shop.rb:2", "10.0 ms", "15.0 ms", "1", "5.00 ms"],
         ["app/views/list.erb view · shop.rb:2", "2.90 s", "6.00 s", "1", "50.0 ms"],
         ["SELECT Hog#run query · item.rb:3", "3.00 s", "6.00 s", "40", "400 ms"]]
      )
      expect(rows(".waits").map { _1.first(3) }).to eq(
        [["GVL wait behind Hog#run", "shop.rb:2 Shop#list", "3.00 s"],
         ["Lock or join behind ReceiptJob", "shop.rb:3 Shop#list", "600 ms"],
         ["Network for 10.0.0.5:5432", "item.rb:3 Item#price", "400 ms"]]
      )
      page.click("#request-flame-scroll canvas", [20, 35])
      expect(status("request-flame")).to match(/\AShop#list.*Total 5\.40 s \(90\.0%\)/)
    end

    it "first shows the costliest of a request's many operations, in their order" do
      request = { id: 1, endpoint: "list", start_ns: 0, time: { cpu_ns: 10**9 } }
      writer = ProfileWriter.new(slowest_requests: [request], counts_operations: true)
      20.times do |at|
        labels = { "request id" => 1, "operation query" => "Q#{at}", "first_start_ns" => at + 1, "last_end_ns" => 99 }
        writer.add_operations(Shop::JOB, count: 1, time: 1 + at, labels:)
      end
      cli("report", scratch_file("run", writer.to_s))
      open_page("#{scratch}/report.html", "requests?request=0")
      expect { page.click_on("Show all 20") }.to change { rows("#request-operations").map { _1.first[/\d+/].to_i } }
        .from([*8..19]).to([*0..19])
    end

    it "lists an endpoint's own slowest requests" do
      show("requests")
      page.click_on("ping")
      expect(rows("#requests-slowest").map { _1.values_at(0, 2) })
        .to include(["ping ping 0", "1.00 ms"]).and all(start_with(/\Aping/))
    end

    it "lists operations, and shows where one is made" do
      show("operations")
      page.choose("#operations-endpoint", "list")
      expect(page.texts("#view-operations h2")).to eq(["Queries", "Calls to other hosts", "Views"])
      expect(rows("#view-operations").first)
        .to eq(["SELECT Hog#run", "item.rb:3 Item#price", "160", "40", "1.60 s", "10.0 ms"])
      page.click_on("SELECT")
      expect(status).to include("Total 1.60 s")
      page.click_on("operation query")
      expect(status).to include("Total 1.82 s")
    end

    it "puts an operation that only gems make outside the app, and not at the hook that counts it" do
      writer = ProfileWriter.new(slowest_requests: [{ id: 1, endpoint: "list" }], counts_operations: true)
      writer.add_operations(Shop::RACK, ["DatadogProfiling::Native.end_operation", "/x/lib/datadog_profiling/a.rb", 1],
                            count: 1, time: 1, labels: { "request id" => 1, "operation query" => "COMMIT" })
      cli("report", scratch_file("run", writer.to_s))
      %w[operations requests?request=0].each do |address|
        open_page("#{scratch}/report.html", address)
        page.click_on("(outside the app)")
        expect(status).to start_with("(outside the app)")
      end
    end

    it "lists waits and exceptions" do
      show("waits")
      page.choose("#waits-endpoint", "ReceiptJob")
      expect(rows("#view-waits"))
        .to eq([["GVL wait behind list", "receipt_job.rb:4 ReceiptJob#perform", "400 ms", "16.7%", ""]])
      page.click("#tab-exceptions")
      expect(rows("#view-exceptions"))
        .to eq([["Error of Hog#run", "receipt_job.rb:4 ReceiptJob#perform", "28", "100.0%"]])
    end

    it "shows a process's memory over time, with the line that leaks and its holder" do
      show("memory")
      expect(rows(".process")).to eq([["log.rb:5 Log#add · Live heap", "Thread.current[:Hog#run]", "0", "30.0 MB", ""]])
      page.evaluate("document.querySelector('.plot').focus()")
      expect { page.press("ArrowLeft", "ArrowLeft") }.to change { page.text(".process .facts").gsub(/\s+/, " ") }
        .from(start_with("RSS 130 MB at 09:00:40"))
        .to("RSS 110 MB at 09:00:20 UTC Ruby's heap, live objects 30.0 MB Other 80.0 MB")
      expect(rows("#view-memory")).to include(["String", "item.rb:3 Item#price", "8.00 MB", "100.0%"],
                                              start_with("Thread.current[:Hog#run] → String"))
      page.click_on("Thread.current")
      page.press("ArrowDown")
      expect(status).to match(/\ALog#add.*30\.0 MB/)
    end
  end
end
