# frozen_string_literal: true

# Loads and unloads libraries and forks, while the hooks on `malloc` come and go. A block that was allocated under them
# is freed without them, and the reverse.
require "fileutils"
require "tmpdir"
require_relative "../program"
require_relative "../hoarder"

Dir.mktmpdir do |folder|
  lasting = Hoarder.new(gvl: false)
  copies = Array.new(3) { |at| File.join(folder, "#{at}.so").tap { FileUtils.cp(ENV.fetch("STRESS_HOARDER"), _1) } }
  churning = Thread.new { repeat { lasting.call(:churn_in_threads, 1, rand(1 << 30)) } }
  loading = Thread.new do
    repeat do
      loaded = copies.map { |path| Hoarder.new(path) }
      sleep(rand * 0.15)
      loaded.each { |hoarder| 7.times { |way| hoarder.call(:give_back, way, 64_000) } }.each(&:close)
    end
  end

  repeat do
    DatadogProfiling::Collector.stop
    kept = Array.new(50) { "x" * 50_000 }
    DatadogProfiling.profile(native_memory_enabled: rand < 0.5) { kept.map! { |text| text + text } }
    DatadogProfiling::Collector.start
    child = fork { Hoarder.new(copies.sample).call(:churn_in_threads, 1, 1) || exit!(true) }
    abort "a child failed" unless status_of(child).success?
    sleep(0.12)
  end
  [churning, loading].each(&:join)
end

puts "ok"
