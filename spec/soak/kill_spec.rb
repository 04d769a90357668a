# frozen_string_literal: true

RSpec.describe "kill -9" do
  include Soak

  # Each victim flushes without a pause, so that some of the kills land inside a write.
  it "leaves no half-written profile" do
    kills = (1000 * Soak::SCALE).ceil
    child = run_profiled(Stress::PRELUDE + <<~RUBY, env: Stress::EVERYTHING, timeout: 900)
      #{kills}.times do
        reader, writer = IO.pipe
        victim = fork { Collector.flush && writer.write(".") && loop { Collector.flush } }
        reader.read(1)
        sleep rand(0.0..0.003)
        Process.kill(:KILL, victim)
        Process.wait(victim)
        [reader, writer].each(&:close)
      end
    RUBY
    interrupted = Dir.glob(".*.tmp", base: child.output_dir).size
    figure "#{kills} kills, at least #{interrupted} of them inside a write; #{child.profile_paths.size} profiles"
    expect(interrupted).to be_positive
    expect(child.profile_paths.map { |path| Pprof.read(path).metadata[:format] }.tally).to match(1 => be >= kills)
  end
end
