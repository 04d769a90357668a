# frozen_string_literal: true

require "uri"
require_relative "support/page"

RSpec.describe "the report's shares", :once do
  include_context "with the report in a browser"

  let(:random) { Random.new(Integer(ENV.fetch("SEED", 16))) }

  def pick(choices) = choices.sample(random:)

  # Few names, so that stacks recurse and methods have many callers. A C method has the file and line of its caller.
  def random_frame(caller)
    name, first = pick({ a: 10, b: 20, c: 30, d: 40 }.to_a)
    line = first + random.rand(3)
    own = ["App##{name}", "/app/models/#{name}.rb", line]
    gems = [["Pay##{name}", "/x/gems/pay-1.0/#{name}.rb", line], ["Rack##{name}", "/x/gems/rack-3.0/rack.rb", line],
            ["init_#{name}", "/x/gems/pay-1.0/pay.so", 0]]
    inline = caller ? [["Array##{name}", *caller[1, 2], 0], ["block in App##{name}", *caller[1, 2]]] : []
    pick([own, own, *gems, *inline])
  end

  def random_stack
    stack = random.rand(1..9).times.with_object([]) { |_, frames| frames << random_frame(frames.last) }
    random.rand(4).zero? ? [*stack, ["Garbage Collection", "", 0]] : stack
  end

  def drafted
    writer = ProfileWriter.new
    600.times do
      labels = { "trace endpoint" => pick(["list", "show", "pay", nil]),
                 "state" => pick(["had cpu", "network", "blocked"]) }
      writer.add(*random_stack, cpu: 10 * random.rand(4), wall: 40, heap: random.rand(5000), labels: labels.compact)
    end
    scratch_file("drafted", writer.to_s)
  end

  def top(path, *flags) = cli("top", path, "--limit", "0", *flags).stdout.lines.drop(3).take_while { _1 != "\n" }

  def values(path, type, key)
    cli_json("top", path, "--type", type, "--by", "label:#{key}")[:rows].map { _1[:name] }.grep_v(/\A\(no /)
  end

  # The page's address, and the flags that ask `top` the same.
  def random_filter(path, types)
    type = pick(types)
    endpoint, state = ["trace endpoint", "state"].map do
      pick([nil, pick((@values ||= {})[[type, _1]] ||= values(path, type, _1))])
    end
    address = { type:, endpoint:, "label:state": state, gems: pick(%w[hidden shown]) }.compact
    [address, ["--type", type, *(["--endpoint", endpoint] if endpoint), *(["--label", "state=#{state}"] if state)]]
  end

  def expect_the_table_of_top(address, table)
    open_page("#{scratch}/report.html", "methods?#{URI.encode_www_form(address)}")
    page.click("#methods .more") while page.text("#methods").match?(/Show \d+ more/)
    own = rows("#methods").map { |name, *figures| [*figures, name].join(" ") }
    lines = table.map { _1.split.join(" ") }
    expect(own).to match_array(lines), "#{address} has #{own - lines} for #{lines - own}"
  end

  def expect_the_roots_of_top(address, table)
    open_page("#{scratch}/report.html", "flame?#{URI.encode_www_form(**address, invert: 1)}")
    shares = table.map { _1[/[\d.]+%/] }.take_while { _1.to_f > 0.5 }.first(5)
    page.press("2", "ArrowDown")
    expect(shares.map { status[/Self .*?\((.*?)\)/, 1].tap { page.press("ArrowRight") } }).to eq(shares)
  end

  def expect_the_share_of_top(path, flags, text)
    focus = ["--focus", "(?i)#{text.gsub(".", "[.]")}"]
    part, whole = [focus, []].map { cli_json("top", path, *flags, *_1)[:total] }
    share = format("Matches %.1f%%", 100 * part.fdiv(whole))
    page.press("/", *text.chars)
    expect(page.text("#flame-matches")).to start_with(part.zero? ? "No match" : share)
  end

  def expect_the_figures_of_top(path, types, texts, rounds)
    cli("report", path)
    rounds.times do
      address, flags = random_filter(path, types)
      table = top(path, *flags, *("--app" if address[:gems] == "hidden"))
      next if table.empty?

      expect_the_table_of_top(address, table)
      expect_the_roots_of_top(address, table)
      expect_the_share_of_top(path, flags, pick(texts))
    end
  end

  it "are those of `top` for random filters on random stacks" do
    texts = ["App#a", "pay", "rack.rb", "Array#", "models/b", "#c", "block in", "Garbage", "nothing"]
    expect_the_figures_of_top(drafted, %w[cpu-time wall-time heap-live-size], texts, 16)
  end

  it "are those of `top` for random filters on a recorded profile" do
    path = fixture("releases/b678787/profiles/before")
    expect_the_figures_of_top(path, %w[cpu-time wall-time alloc-samples], %w[Cart shop.rb Integer# block], 6)
  end

  it "are those of `source` for each line" do
    path = drafted
    cli("report", path)
    %w[a b].product([[], %w[--app]]).each do |name, flags|
      open_page("#{scratch}/report.html", "methods?method=App%23#{name}&gems=#{flags.empty? ? "shown" : "hidden"}")
      listed = cli("source", path, "\\AApp##{name}\\z", "--limit", "1", *flags).stdout
      expect(rows("#source").size).to eq(3)
      rows("#source").each do |own, total, _, line|
        expect(listed).to match(/#{Regexp.escape(own)} .*#{Regexp.escape(total)} .*\b#{line}\b/)
      end
    end
  end
end
