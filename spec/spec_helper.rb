# frozen_string_literal: true

Dir[File.join(__dir__, "support", "*.rb")].each { |file| require file }

# No spec may inherit a destination from the developer's shell, or fall back on a local Datadog agent.
ENV.delete_if { |name, _| name.match?(/\A(DD_|OTEL_|(https?|all|no)_proxy\z)/i) }
ENV["DD_PROFILING_OUTPUT_DIR"] = Scratch.directory

# Under nohup or in a background job these are ignored, which children would inherit. They do not inherit a handler.
%w[HUP INT QUIT].each do |name|
  previous = trap(name) { nil }
  trap(name, previous) unless previous == "IGNORE"
end

RSpec.configure do |config|
  config.include Scratch
  config.include RubyProcess::Helpers
  config.include Eventually

  config.fail_if_no_examples = true
  config.disable_monkey_patching!
  config.mock_with(:rspec) { |mocks| mocks.verify_partial_doubles = true }
  config.order = :random
  Kernel.srand config.seed

  config.after { RubyProcess.stop_all }
  config.after(:suite) { Scratch.remove_all }
end
