# frozen_string_literal: true

require "io/nonblock"
require "io/wait"
require "json"
require_relative "scratch"
require_relative "tools"

# Headless Chromium, driven over the DevTools protocol on a pair of pipes.
class Browser
  FLAGS = %w[--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
             --disable-component-update --disable-sync --remote-debugging-pipe].freeze
  TIMEOUT = 60
  KEY_CODES = { "Tab" => 9, "Enter" => 13, "Escape" => 27 }.freeze
  # The report unpacks its data after it has loaded.
  READY = <<~JS
    new Promise(function look(done) { document.querySelector("[aria-busy]") ? setTimeout(look, 1, done) : done() })
  JS

  def initialize
    theirs_in, @commands = IO.pipe
    @replies, theirs_out = IO.pipe
    [theirs_in, theirs_out].each { |pipe| pipe.nonblock = false }
    flags = [*FLAGS, *("--no-sandbox" if Process.euid.zero?), "--user-data-dir=#{Scratch.directory}"]
    @pid = spawn(Tools.chromium, *flags, 3 => theirs_in, 4 => theirs_out, %i[out err] => File::NULL, pgroup: true)
    [theirs_in, theirs_out].each(&:close)
    @events = []
    @count = 0
    target = call("Target.createTarget", url: "about:blank").fetch("targetId")
    @session = call("Target.attachToTarget", targetId: target, flatten: true).fetch("sessionId")
    %w[Page Runtime Network Log].each { |domain| call("#{domain}.enable") }
  end

  # Opens a file, or an address that begins with `http://`.
  def visit(path, width: 1280, height: 720, scheme: "light")
    call("Emulation.setDeviceMetricsOverride", width:, height:, deviceScaleFactor: 1, mobile: false)
    call("Emulation.setEmulatedMedia", features: [{ name: "prefers-color-scheme", value: scheme }])
    ["about:blank", path.start_with?("http://") ? path : "file://#{path}"].each do |url|
      loading { call("Page.navigate", url:) }
    end
    # A full history drops steps from its middle.
    call("Page.resetNavigationHistory")
  end

  def reload = loading { call("Page.reload") }

  def back = evaluate("new Promise((done) => { addEventListener('popstate', () => done()); history.back() })")

  def address = evaluate("location.href")

  # Clicks a link, and waits for its page.
  def follow(selector) = loading { click(selector) }

  def screenshot(path) = File.binwrite(path, call("Page.captureScreenshot").fetch("data").unpack1("m"))

  def evaluate(script)
    reply = call("Runtime.evaluate", expression: script, returnByValue: true, awaitPromise: true)
    raise "#{script}: #{reply.dig("result", "description")}" if reply["exceptionDetails"]

    reply.dig("result", "value")
  end

  def text(selector) = evaluate("document.querySelector(#{selector.to_json}).innerText")

  def texts(selector) = evaluate("[...document.querySelectorAll(#{selector.to_json})].map((node) => node.innerText)")

  def press(*keys)
    keys.each do |key|
      text = key == "Enter" ? "\r" : key[/\A.\z/]
      details = { key:, text:, windowsVirtualKeyCode: KEY_CODES[key] }.compact
      %w[keyDown keyUp].each { |type| call("Input.dispatchKeyEvent", type:, **details) }
    end
  end

  # Presses the button at one offset into an element and lets go at another.
  def drag(selector, from, to)
    corner = evaluate(<<~JS)
      { const node = document.querySelector(#{selector.to_json}); node.scrollIntoView({ block: "nearest" });
        const box = node.getClientRects()[0]; [box.left, box.top] }
    JS
    [["mouseMoved", from], ["mousePressed", from], ["mouseMoved", to], ["mouseReleased", to]].each do |type, offset|
      x, y = corner.zip(offset).map(&:sum)
      call("Input.dispatchMouseEvent", type:, x:, y:, button: "left", clickCount: 1)
    end
  end

  def click(selector, offset = [5, 5]) = drag(selector, offset, offset)

  # The first link or button in sight that has the text.
  def click_on(text, within: "main")
    evaluate(<<~JS)
      { document.querySelector("[data-wanted]")?.removeAttribute("data-wanted");
        [...document.querySelectorAll(#{"#{within} :is(a, button)".to_json})]
          .find((node) => node.checkVisibility() && node.innerText.includes(#{text.to_json})).dataset.wanted = "" }
    JS
    click("[data-wanted]")
  end

  def choose(selector, title)
    evaluate(<<~JS)
      { const select = document.querySelector(#{selector.to_json});
        select.value = [...select.options].find((option) => option.text === #{title.to_json}).value;
        select.dispatchEvent(new Event("change")) }
    JS
  end

  # Since the last visit.
  def errors = events("Runtime.exceptionThrown") + events("Log.entryAdded") + events("Runtime.consoleAPICalled")

  def requests = events("Network.requestWillBeSent").map { |event| event.dig("request", "url") }

  def quit
    Process.kill("KILL", -@pid)
    Process.wait(@pid)
  end

  private

  def loading
    @events.clear
    yield
    @events << receive while events("Page.loadEventFired").empty?
    evaluate(READY)
  end

  def events(name) = @events.select { |event| event["method"] == name }.map { |event| event["params"] }

  def call(method, **params)
    @commands.write(JSON.generate({ id: @count += 1, method:, params:, sessionId: @session }.compact), "\0")
    until (reply = receive)["id"] == @count
      @events << reply
    end
    reply.fetch("result") { raise "#{method}: #{reply["error"]}" }
  end

  def receive
    raise "Chromium said nothing for #{TIMEOUT} s" unless @replies.wait_readable(TIMEOUT)

    JSON.parse(@replies.binmode.gets("\0", chomp: true) || raise("Chromium has ended"))
  end
end
