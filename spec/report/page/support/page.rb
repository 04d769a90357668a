# frozen_string_literal: true

require_relative "shop"

# Opens reports in one browser, which all the examples share.
module ReportPage
  LOOKS = %w[light dark].product([1280, 400]).map { |scheme, width| { scheme:, width: } }.freeze
  FAULTS = File.read(File.join(__dir__, "faults.js"))

  class << self
    def browser = @browser ||= Browser.new

    def quit = @browser&.quit

    def files = @files ||= {}
  end

  # Declares the block's examples for both themes, in a wide window and a narrow one.
  module Looks
    def in_every_look(&examples)
      LOOKS.each do |look|
        context("when #{look[:scheme]} and #{look[:width]} px wide", look:) { class_eval(&examples) }
      end
    end
  end

  def page = ReportPage.browser

  def open_page(path, address = "")
    page.visit("#{path}##{address}", **RSpec.current_example.metadata.fetch(:look, {}))
  end

  # The report of the shop. It is written once for each set of arguments.
  def show(address = "", flags: [], name: "Hog#run")
    path = ReportPage.files[[flags, name]] ||= begin
      4.times { |step| scratch_file("run/#{step}", Shop.new(step, name:).to_s) }
      Shop.sources(name).each { |file, text| scratch_file(file, text) }
      "#{Scratch.directory}/report.html".tap { |output| cli("report", "run", "--output", output, *flags) }
    end
    open_page(path, address)
  end

  def show_difference
    path = ReportPage.files[:difference] ||= begin
      runs = { a: Shop.new(0, hog: 300), b: Shop.new(0, outside: 3000) }.map { scratch_file(_1.to_s, _2.to_s) }
      cli("diff", *runs, "--per", "run", "-o", "diff.html")
      "#{scratch}/diff.html"
    end
    open_page(path)
  end

  # The text of each cell, without the titles that a narrow window adds.
  def rows(selector)
    page.evaluate(<<~JS)
      [...document.querySelectorAll(#{"#{selector} tbody tr".to_json})].filter((row) => row.checkVisibility())
        .map((row) => [...row.cells].map((cell) => cell.innerText.trim().replaceAll(/\\s+/g, " ")))
    JS
  end

  def status(view = "flame") = page.text("##{view}-status").gsub(/\s+/, " ")

  # As `#rrggbb`, by the names of the style sheet's variables.
  def palette(*names)
    values = names.map { page.evaluate("getComputedStyle(document.body).getPropertyValue('--#{_1}')") }
    names.one? ? values.first : values
  end

  # The colours of a row of a canvas's pixels, each with its share of the width.
  def colours(view, down)
    pixels = page.evaluate(<<~JS)
      { const canvas = document.querySelector("##{view}-scroll canvas"), copy = new OffscreenCanvas(canvas.width, 1).getContext("2d");
        copy.drawImage(canvas, 0, -#{down});
        [...copy.getImageData(0, 0, canvas.width, 1).data] }
    JS
    opaque = pixels.each_slice(4).select { _1.last == 255 }.map { format("#%02x%02x%02x", *_1.first(3)) }
    opaque.tally.transform_values { _1.fdiv(pixels.size / 4) }
  end

  # Above the captions of that row of a flame graph.
  def flame_colours(row) = colours("flame", 7 + (20 * row))

  def narrow? = page.evaluate("innerWidth") < 640

  def lane_colours(lane) = colours("timeline", 26 + ((narrow? ? 46 : 30) * (lane + 1)) - 12)
end

RSpec.shared_context "with the report in a browser" do
  include CommandLine
  include ReportPage
  extend ReportPage::Looks

  after do
    raise "the page complained: #{page.errors}" if page.errors.any?
    raise "the page loaded #{page.requests}" if page.requests.grep_v(/\A(file:.*html|data:,)\z/).any?

    page.evaluate(ReportPage::FAULTS).then { |faults| raise "the page cannot be read: #{faults}" if faults.any? }
  end
end

RSpec.configure { |config| config.after(:suite) { ReportPage.quit } }
