# frozen_string_literal: true

require "datadog_profiling/cli"
require "datadog_profiling/cli/call"

RSpec.describe "Dumped and captured over and over" do
  include Soak

  let(:cli) { DatadogProfiling.const_get(:CLI) }
  let(:wishes) { %i[allocations heap retainers native native_memory exceptions] }

  seconds = 60 * Soak::SCALE
  # Ruby's own race makes mn_threads hang on a crowded machine. The threads of Ractors are M:N too.
  programs = %w[torn_frames jit_frames gc_compaction lazy_compaction fork_under_load thread_churn lock_convoys ractors
                scheduled_fibers code_reloading gvl_stalls stack_overflow operations]

  # These two return what was done.
  def dump(process) = cli::Call.ask(process, :dump)[:threads].all? { _1[:frames] } ? :dumps : :partial_dumps

  # Some recordings are hung up on.
  def record(process, random)
    call = cli::Call.new(process)
    call.ask({ command: :record, **wishes.to_h { |wish| [wish, random.rand(3).zero?] } })
    sleep random.rand(0.2)
    last = [:cut, :finish, nil].sample(random:)&.then { |command| call.ask({ command: }, patience: 180) }
    last.nil? || last[:attachment].empty? ? :hang_ups : Pprof.new(last[:attachment]) && :profiles
  ensure
    call&.close
  end

  # Some programs do their work in children.
  def pester(child, seed)
    random = Random.new(seed)
    Enumerator.produce do
      raise StopIteration unless child.alive?

      group = cli::RunningProcess.all.select { |process| Process.getpgid(process.pid) == child.pid && process.ours? }
      process = group.sample(random:) or raise cli::Failure
      random.rand(2).zero? ? dump(process) : record(process, random)
    rescue cli::Failure, Errno::ESRCH
      sleep(0.1) && :no_answer
    end.tally
  end

  { "on standby" => { "DD_PROFILING_ENABLED" => nil, "DD_PROFILING_STANDBY_ENABLED" => "true" },
    "beside the Collector" => Stress::EVERYTHING.transform_values { nil } }.each do |title, env|
    programs.each_slice(5) do |some|
      it "#{some.join(", ")} neither crash nor hang #{title}" do
        children = some.to_h { |name| [name, Stress.start(name, seconds:, options: [Stress::JITS.last], env:)] }
        callers = children.transform_values { |child| Array.new(2) { |seed| Thread.new { pester(child, seed) } } }
        children.each_value { |child| child.wait(timeout: seconds + 120, check: false) }

        children.reject { |_, child| child.status.exitstatus == Stress::SKIPPED }.each do |name, child|
          done = callers[name].map(&:value).reduce { |all, more| all.merge(more) { |_, a, b| a + b } }
          figure "#{name}: #{done}"
          expect(child.status).to be_success, child.inspect
          expect(child.warnings.grep(/after an/)).to be_empty
          expect(done).to include(profiles: be_positive).and include(:dumps).or include(:partial_dumps)
        end
      end
    end
  end
end
