# frozen_string_literal: true

RSpec.describe "The wrapped methods in docs/safety.md" do
  include LifecycleHelpers

  it "are all that a start changes in Ruby's own classes" do
    child = run_program(<<~'RUBY')
      core = ObjectSpace.each_object(Module).select { _1.name && !_1.name.start_with?("DatadogProfiling") }
      lib = File.dirname(DatadogProfiling.method(:profile).source_location.first)
      Collector.start
      changed = core.flat_map do |owner|
        { "#" => owner, "." => owner.singleton_class }.flat_map do |mark, place|
          own = place.ancestors - (place.superclass&.ancestors if place.is_a?(Class)).to_a
          own.grep_v(->(part) { part != place && core.include?(part) }).flat_map do |part|
            names = (part.instance_methods(false) + part.private_instance_methods(false)).grep_v(/\Adatadog_profiling_/)
            names.select { part.instance_method(_1).source_location&.first&.start_with?(lib) }.map { "#{owner}#{mark}#{_1}" }
          end
        end
      end
      puts JSON.generate(changed)
    RUBY
    manual = File.read(File.join(RubyProcess::ROOT, "docs/safety.md"), encoding: "UTF-8")
    rows = manual[/^## Wrapped methods.*?^## /m].scan(/^\| (?:Before ([\d.]+): )?(.*?) \|/)
    rows.reject! { |before, _| before && Gem::Version.new(RUBY_VERSION) >= Gem::Version.new(before) }
    listed = rows.flat_map { |_, methods| methods.scan(/`(.+?)`/).flatten }

    expect(child.json).to match_array(listed.select { Object.const_defined?(_1[/[\w:]+/]) })
  end
end
