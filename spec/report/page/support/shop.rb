# frozen_string_literal: true

# Ten seconds of a small server, with something for every view of the report. `name` is put wherever users' text goes.
#
# Thread a runs a hog for 3 s. Thread b serves one slow request of `list`, which waits behind that hog, computes for
# 2 s, and waits for a lock and for its database. Thread c runs a job, and then Rack alone.
class Shop < ProfileWriter
  RACK = ["Rack#call", "/x/gems/rack-3.0.0/rack.rb", 1].freeze
  QUERY = ["ActiveRecord::Querying#find_by_sql", "/x/gems/activerecord-8.0.0/querying.rb", 9].freeze
  LIST = [RACK, ["Shop#list", "/app/shop.rb", 2]].freeze
  EACH_ITEM = [*LIST, ["Array#map", "/app/shop.rb", 2, 0]].freeze
  PRICE = [*EACH_ITEM, ["Item#price", "/app/item.rb", 3, 2]].freeze
  JOB = ["ReceiptJob#perform", "/app/receipt_job.rb", 4].freeze
  MORE_TYPES = [%w[exception-samples count], %w[alloc-size bytes]].freeze
  MS = 10**6

  def self.sources(name)
    item = ["class Item", "  def price", "    find_by_sql(#{name.dump}) # <b>&amp;", "    note.gsub(/a/, '')", "  end"]
    { "item.rb" => "#{item.join("\n")}\nend\n", "hog.rb" => "def run\n  # Edited since.\n  spin\nend\n" }
  end

  def initialize(step, name: "Hog#run", hog: 3000, outside: 500)
    @step = step
    @name = name
    super(second: 10 * step, more_types: MORE_TYPES, counts_operations: true, **metadata(hog))
    add(RACK, [name, "/app/hog.rb", 3], cpu: hog, at: hog, labels: work(name, "a"))
    add(RACK, cpu: outside, at: 9000, labels: work(nil, "c"))
    [method(:add_job), method(:add_request), method(:add_steps), method(:add_memory)].each(&:call)
  end

  private

  def metadata(hog)
    time = { cpu_ns: 2000 * MS, gvl_wait_ns: 3000 * MS, other_wait_ns: 1000 * MS }
    start_ns = (START.to_i + (10 * @step)) * 1000 * MS
    slow = { id: 4 + @step, request_id: "#{@name} #{@step}", endpoint: "list", thread_id: "b", time:, start_ns: }
    pings = [{ id: 90, request_id: "ping #{@step}", endpoint: "ping", thread_id: "a", start_ns: start_ns + (8000 * MS),
               time: { cpu_ns: MS } }]
    { endpoints: [{ name: @name, count: 5, time: { cpu_ns: hog * MS } }, { name: "list", count: 1, time: },
                  { name: "ping", count: 5, time: { cpu_ns: 5 * MS, gvl_wait_ns: 0 }, histogram: { 1388 => 5 } },
                  { name: "ReceiptJob", count: 2, time: { cpu_ns: 500 * MS, gvl_wait_ns: 100 * MS } }],
      slowest_requests: [slow], slowest_of_endpoints: pings, source_digests: { "/app/hog.rb" => "00000000" },
      audit: { gvl_wait_ns: 3100 * MS, bytes_per_sample: 0, notes: ["On #{@name}."] },
      memory: { rss: (100 + (10 * @step)) * MS, ruby_heap_live: (20 + (10 * @step)) * MS, other: 80 * MS } }
  end

  def work(endpoint, thread, state = "had cpu")
    { "trace endpoint" => endpoint, "thread id" => thread, "thread name" => "puma #{thread}", "state" => state }.compact
  end

  def own(state = "had cpu") = work("list", "b", state).merge("request id" => 4 + @step)

  def add_job
    deflate = [["Zlib.deflate", JOB[1], 4, 0], ["deflate_slow", "/usr/lib/libz.so.1", 0]]
    add(JOB, *deflate, cpu: 500, at: 7500, labels: work("ReceiptJob", "c"))
    add(JOB, wall: 100, at: 7600, labels: work("ReceiptJob", "c", "waiting for gvl").merge("gvl holder" => "list"))
    add(JOB, more: [7], labels: { "trace endpoint" => "ReceiptJob", "exception type" => "Error of #{@name}" })
  end

  def add_request
    add(*LIST, wall: 3000, at: 3000, labels: own("waiting for gvl").merge("gvl holder" => @name))
    add(*PRICE, QUERY, ["String#gsub", QUERY[1], 9, 0], cpu: 1500, at: 4500, labels: own)
    own_gsub = [["Item#price", "/app/item.rb", 4, 2], ["String#gsub", "/app/item.rb", 4, 0]]
    add(*EACH_ITEM, *own_gsub, cpu: 500, at: 5000, labels: own)
    blocked = own("blocked").merge("lock holder" => "ReceiptJob")
    add(RACK, ["Shop#list", "/app/shop.rb", 3], wall: 600, at: 5600, labels: blocked)
    add(*PRICE, QUERY, wall: 400, at: 6000, labels: own("network").merge("peer" => "10.0.0.5:5432"))
  end

  # The cheapest comes first, so that their order is not that of their costs.
  def add_steps
    add_step(PRICE, { "operation query" => "SELECT #{@name}" }, 3000..6000, count: 40, time: 400)
    add_step(LIST, { "operation host" => "api.example.com:443" }, 10..15, count: 1, time: 5)
    add_step(LIST, { "operation view" => "app/views/list.erb" }, 2900..6000, count: 1, time: 50)
  end

  def add_step(stack, name, span, **sums)
    times = { "first_start_ns" => @start_ns + (span.begin * MS), "last_end_ns" => @start_ns + (span.end * MS) }
    add_operations(*stack, **sums, labels: own.except("state").merge(name, times))
  end

  def add_memory
    holder = "Thread.current[:#{@name}]"
    labels = { "trace endpoint" => "list", "allocation class" => "String" }
    add(*PRICE, more: [0, 2 * MS], labels:)
    held = labels.merge("retainer" => holder, "retainer path" => "#{holder} → String")
    add(RACK, ["Log#add", "/app/log.rb", 5], heap: @step * 10 * MS, labels: held)
  end
end
