# frozen_string_literal: true

RSpec.describe "With allocations, the heap, native memory, native frames, exceptions and a one-second period on" do
  runs = {}
  # Before 3.3, Ractors bring on the fallback, which has no native frames.
  of_ractors = RUBY_VERSION < "3.3" ? /uses Ractors|native frames is off/ : /uses Ractors/
  # The only programs that give the profiler something to say.
  expected_messages = { "ractors" => of_ractors, "continuations" => /`callcc` is loaded/,
                        "late_restart" => /native frames is off/, "concurrent_control" => /native frames is off/ }

  # Each program runs by the clock, for just over a period, so several share the cores.
  before(:context) do # rubocop:disable RSpec/BeforeAfterAll
    waiting = Queue.new(self.class.filtered_examples.map { |example| example.metadata[:run] }).close
    workers = Array.new(4) do
      Thread.new do
        while (run = waiting.pop)
          name, jit, env = run
          runs[run] = Stress.start(name, seconds: 1.1, options: [jit], env:).wait(timeout: 120, check: false)
        end
      rescue RuntimeError => e
        runs[run] = e
        retry
      end
    end
    workers.each(&:join)
  end

  variants = Stress::JITS.map { |jit| [jit, Stress::NATIVE_FRAMES] } << [Stress::JITS.last, Stress::PUBLIC_CALLS]
  Stress::PROGRAMS.product(variants).each do |name, (jit, env)|
    title = [name, *jit, *("with public calls only" if env == Stress::PUBLIC_CALLS)].join(" ")
    it "#{title} is unharmed and leaves valid profiles", run: [name, jit, env] do
      child = runs.fetch([name, jit, env])
      raise child if child.is_a?(Exception)

      skip child.stdout[/.+/] || "this Ruby lacks what it needs" if child.status.exitstatus == Stress::SKIPPED
      expect(child.status).to be_success, child.inspect
      expect(Stress.messages(child)).to all(match(expected_messages.fetch(name, /(?!)/)))
      expect(child.samples.total("wall-time")).to be_positive
    end
  end
end
