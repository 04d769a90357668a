# frozen_string_literal: true

RSpec.describe "The first use of the API" do
  include LifecycleHelpers

  def in_trap(call, before: "") = run_program(<<~RUBY)
    #{before}
    def work = spin(0.1)
    answer = nil
    trap(:USR2) { answer = [#{call}] }
    Process.kill(:USR2, $$)
    sleep 0.01 until answer
    work
    puts JSON.generate(answer)
  RUBY

  { "Collector.stop" => false, "Collector.flush" => false, "Collector.running?" => false,
    "Collector.stats[:failures]" => [], "DatadogProfiling.with_labels(a: 1) { 7 }" => 7,
    "DatadogProfiling.profile { work }.top.any? { _1[:name] == 'Object#work' }" => true }.each do |call, answer|
    it "may be #{call[/[\w.?]+/]} in a trap handler" do
      child = in_trap(call)
      expect([child.json, child.stderr]).to eq([[answer], ""])
    end
  end

  it "may be Collector.start in a trap handler" do
    child = in_trap("Collector.start")
    expect([child.json, child.stderr]).to eq([[true], ""])
    expect(seconds_in(:work, child.samples)).to be_within(0.05).of(0.1)
  end

  it "hooks into the libraries that are loaded, from a trap handler too", :once do
    child = in_trap("Collector.start && Sidekiq::Processor.ancestors.map(&:name)",
                    before: "require 'sidekiq'; require 'sidekiq/processor'")
    expect([child.json, child.warnings]).to match([[include(/\ADatadogProfiling::/)], []])
  end

  { "its Ruby files" => "lifecycle", "its extension" => "/datadog_profiling" }.each do |part, feature|
    it "is tried again after #{part} failed to load" do
      child = run_program(<<~RUBY)
        $failing = true
        %i[require require_relative].each do |name|
          Object.define_method(name) do |path|
            raise Errno::EMFILE if $failing && path.end_with?(#{feature.dump})

            Kernel.require(name == :require ? path : File.expand_path("../\#{path}", caller_locations(1, 1)[0].path))
          end
        end
        first = [Collector.start, (DatadogProfiling.profile { abort } rescue $!.class)]
        $failing = false
        puts JSON.generate([*first, Collector.start])
      RUBY
      expect(child.json).to eq([false, "DatadogProfiling::Error", true])
      expect(child.warnings).to contain_exactly(/\Aprofiling is off, because .*Too many open files/)
    end
  end
end
