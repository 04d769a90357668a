# frozen_string_literal: true

RSpec.describe "At up to 10,000 ticks a second" do
  include Soak

  seconds = 120 * Soak::SCALE
  programs = %w[torn_frames jit_frames gc_compaction fork_under_load thread_churn lock_convoys
                scheduled_fibers unloaded_libraries]

  # They run side by side, so that each is also preempted at every point.
  it "the programs for frames, JITs, compaction, forks, threads, locks, fibers and libraries neither crash nor hang" do
    children = programs.to_h do |name|
      env = { "SOAK_COUNTS" => File.join(scratch, name), "DD_PROFILING_OUTPUT_MAX_SIZE" => "2MB",
              **Stress::NATIVE_FRAMES }
      [name, Stress.start(name, seconds:, options: [Soak::RAPID_TICKS], env:)]
    end
    children.each_value { |child| child.wait(timeout: seconds + 120, check: false) }

    cpu_samples = children.reject { |_, child| child.status.exitstatus == Stress::SKIPPED }.sum do |name, child|
      expect(child.status).to be_success, child.inspect
      expect(Stress.messages(child)).to be_empty
      expect(child.profile_paths.max(2).map { |path| Pprof.read(path).metadata }).to include(include(format: 1))
      all, cpu = File.readlines(File.join(scratch, name)).map { |line| line.split.map(&:to_i) }.transpose.map(&:sum)
      figure "#{name}: #{all} samples, #{cpu} of them of CPU time"
      cpu
    end
    expect(cpu_samples).to be > 1000 * seconds
  end
end
