# frozen_string_literal: true

RSpec.describe "Under Valgrind's memcheck" do
  include Soak

  # Ruby's collector scans machine stacks, so it reads undefined values by design.
  # Valgrind takes a jump of under 2 MB between fibers' stacks for a return, so they are set further apart.
  def memcheck = ["env", "RUBY_FIBER_MACHINE_STACK_SIZE=#{4 << 20}",
                  "valgrind", "--undef-value-errors=no", "--num-callers=30", "--error-limit=no", "--fair-sched=yes",
                  "--trace-children=yes", "--trace-children-skip=/bin/*,*/grep,*/ls,*/sh,*/cc,*/zstd,*/gzip",
                  "--log-file=#{scratch}/%p.log"]

  # The reports that have the library in the stack of the bad access.
  def errors_in(library)
    logs = Dir["#{scratch}/*.log"].map { |path| File.read(path).scrub.gsub(/^==\d+== ?/, "") }
    expect(logs).to include(include("ERROR SUMMARY"))
    reports = logs.flat_map { |log| log.split("\n\n") }.grep(/^(Invalid (read|write|free)|Mismatched free)/)
    reports.select { |report| report.split(/^ Address/).first.match?(library) }
  end

  # Frames are named by the library's file, or by Rust's source files if it has line tables.
  ours = /datadog_profiling|\.rs:\d+/

  it "a read of freed memory would be caught" do
    run_command(*memcheck, RbConfig.ruby, "--disable-gems", "-e", "", env: { "LD_PRELOAD" => Stress.library("freed") })
    expect(errors_in(/read_freed/).size).to eq(1)
  end

  programs = %w[torn_frames gc_compaction code_reloading heap_liveness thread_churn fork_under_load odd_encodings
                changing_names concurrent_control malloc_threads malloc_libraries retainer_searches lock_convoys
                scheduled_fibers]

  { "" => {}, " in the fallback" => { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => false } }.each do |mode, env|
    programs.each do |name|
      it "#{name}#{mode} makes no invalid access" do
        env = env.merge("DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE" => 20, "DD_PROFILING_SAMPLE_INTERVAL_MS" => 2)
        child = Stress.start(name, seconds: 20 * Soak::SCALE, env:, wrapper: memcheck).wait(timeout: 900)
        expect(errors_in(ours)).to be_empty
        expect(child.samples.total).to be_positive
        figure "#{name}#{mode}: #{child.samples.size} samples, in #{child.profiles.last.metadata[:audit][:mode]} mode"
      end
    end
  end

  # Valgrind makes a program tens of times slower, so what these specs expect of clocks is not judged here.
  it "the specs of sampling make no invalid access" do
    rspec = [RbConfig.ruby, "-rrspec/core", "-e", "RSpec::Core::Runner.invoke", "--", "spec/sampling"]
    child = run_command(*memcheck, *rspec, chdir: RubyProcess::ROOT, check: false, timeout: 3600)
    figure child.stdout[/^\d+ examples.*/]
    expect(child.stdout).to match(/^[1-9]\d* examples/)
    expect(child.stdout).not_to include("[BUG]")
    errors_in(ours).then { |errors| expect(errors).to be_empty, errors.first(3).join("\n\n") }
  end
end
