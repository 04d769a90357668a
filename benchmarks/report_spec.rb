# frozen_string_literal: true

require_relative "support/bench"
require_relative "support/big_profile"

RSpec.describe "the HTML report", :once do
  include CommandLine

  let(:page) { Browser.new }

  after { page.quit }

  # Each is made for the first time since the page opened, so none finds its answer ready.
  def clicks
    zoom = "const canvas = $('#flame-scroll canvas'), { left, top } = canvas.getBoundingClientRect(); " \
           "canvas.dispatchEvent(new MouseEvent('click', { clientX: left + 8, clientY: top + 415 }))"
    { "the methods" => "$('#tab-methods').click()", "callers and source" => "$('#methods tbody a').click()",
      "the flame graph" => "$('#tab-flame').click()", "zoom" => zoom, "invert" => "$('#flame-invert').click()",
      "zoom, inverted" => "for (const key of ['ArrowDown', 'Enter']) " \
                          "$('#flame-scroll').dispatchEvent(new KeyboardEvent('keydown', { key }))",
      "hide gems" => "$('#flame-hide').click()",
      "search" => "$('#flame-search').value = 'method12'; $('#flame-search').dispatchEvent(new Event('input'))",
      "an endpoint" => "$('#flame-endpoint').value = 7; $('#flame-endpoint').dispatchEvent(new Event('change'))",
      "the timeline" => "$('#tab-timeline').click()" }
  end

  # Milliseconds until the frame that shows the result has been drawn.
  def time_of(script, since: "performance.now()")
    page.evaluate(<<~JS)
      new Promise((done) => {
        const [$, start] = [(selector) => document.querySelector(selector), #{since}];
        #{script};
        requestAnimationFrame(() => setTimeout(() => done(performance.now() - start)));
      })
    JS
  end

  def round
    page.visit("#{scratch}/report.html")
    times = { "open" => time_of("", since: 0) }
    clicks.each { |name, script| expect { times[name] = time_of(script) }.to(change(page, :address), name) }
    expect(page.errors).to be_empty
    times
  end

  it "A report of 500,000 samples" do
    profile = ENV.fetch("BENCH_PROFILE") { scratch_file("big", BigProfile.new(Bench::QUICK ? 2000 : 500_000).to_s) }
    cli("report", profile)
    rounds = Array.new(Bench::QUICK ? 1 : 9) { round }

    record("its size", Figure.new([File.size("#{scratch}/report.html") / 1e6]), "%.2f MB", at_most: 10)
    rounds.first.each_key do |name|
      record(name, Figure.new(rounds.map { |times| times[name] }), "%.0f ms", at_most: name == "open" ? 1000 : 100)
    end
  end
end
