# frozen_string_literal: true

RSpec.describe "With no private VM access, at the shortest interval" do
  env = { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => false, "DD_PROFILING_SAMPLE_INTERVAL_MS" => 1,
          "DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE" => 20, "DD_PROFILING_OUTPUT_MAX_SIZE" => "2MB" }

  Stress::PROGRAMS.each do |name|
    it "#{name} is unharmed" do
      child = Stress.start(name, seconds: 10 * Soak::SCALE, env:).wait(timeout: 120 + (10 * Soak::SCALE), check: false)
      skip "this Ruby lacks what it needs" if child.status.exitstatus == Stress::SKIPPED
      expect(child.status).to be_success, child.inspect
      expect(child.warnings).not_to include(/internal error|could not/)
      expect(Pprof.read(child.profile_paths.max).metadata[:audit]).to include(mode: "fallback")
    end
  end
end
