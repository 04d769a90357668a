# frozen_string_literal: true

# A constant that joins this list is promised for good, so the list is exact.
RSpec.describe "the public constants" do
  it "are these and no others, with the gem's parts loaded and running" do
    run = run_profiled(<<~'RUBY', args: [RubyProcess::LIB])
      require "json"
      Dir.glob("datadog_profiling/*.rb", base: ARGV[0]).each { |feature| require feature }
      DatadogProfiling.profile { nil }.top

      def under(scope)
        scope.constants(false).flat_map do |name|
          value = scope.const_get(name)
          ["#{scope}::#{name}", *(under(value) if value.is_a?(Module))]
        end
      end
      ours = Object.constants.select { |name| Object.const_source_location(name).first.to_s.start_with?(ARGV[0]) }
      puts JSON.generate([*ours, *under(DatadogProfiling)])
    RUBY
    names = %w[Collector Error Middleware Profile VERSION].map { |name| "DatadogProfiling::#{name}" }
    expect(run.json).to contain_exactly("DatadogProfiling", *names)
  end
end
