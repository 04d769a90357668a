# frozen_string_literal: true

RSpec.describe "The output folder", :once do
  include ExportHelpers

  it "gets gzip files that go tool pprof reads" do
    child = exporting("burn; done Collector.flush", {})
    expect(child.profiles.map(&:encoding)).to eq([:gzip])
    expect(go_total(File.binread(child.profile_paths.first), "cpu-time")).to eq(child.samples.total).and be > 5e7
  end

  it "gets a file each period and one at exit, in a folder that it creates, whatever its name" do
    folder = File.join(scratch, "new/caf\xE9 2")
    child = exporting("wait_until { stats(:folder)[:delivered] >= 2 }",
                      { "DD_PROFILING_OUTPUT_DIR" => folder, "DD_PROFILING_UPLOAD_PERIOD" => 1 })
    profiles = Dir.children(folder).sort.map { |name| Pprof.read(File.join(folder, name)) }
    expect(profiles.size).to be >= 3
    expect(profiles.map(&:time_nanos)).to eq(profiles.map(&:time_nanos).sort)
    expect(child.warnings).to be_empty
  end

  it "keeps apart the files of processes that write at once" do
    child = exporting("8.times { fork { done(Array.new(5) { Collector.flush }) } }; Process.waitall; done", {})
    expect(child.profiles.map { |profile| profile.metadata[:process][:runtime_id] }.tally.values).to eq([5] * 8)
  end

  it "stays under its cap and leaves other files alone" do
    scratch_file("mine.pprof", "x" * 50_000)
    exporting("60.times { Collector.flush }; done",
              { "DD_PROFILING_OUTPUT_DIR" => scratch, "DD_PROFILING_OUTPUT_MAX_SIZE" => "10KB" })
    expect(Dir["#{scratch}/datadog-profiling-*"].sum { |path| File.size(path) }).to be_between(5000, 10_240)
    expect(File.size("#{scratch}/mine.pprof")).to eq(50_000)
  end

  describe "when it is crowded" do
    def crowd(count, bytes, form = "%s.pprof")
      names = Array.new(count) { format("datadog-profiling-20200101T000000.%06dZ-1-00000000", _1) }
      names.map { scratch_file(format(form, _1), "x" * bytes) }
    end

    def jobs(count, cap)
      exporting("#{count}.times { Process.wait(fork { exit! }) }; done",
                { "DD_PROFILING_OUTPUT_DIR" => scratch, "DD_PROFILING_OUTPUT_MAX_SIZE" => cap })
    end

    # Whoever lists the whole folder removes each of these.
    it "is not listed by each job" do
      crowd(2_000, 0)
      leftovers = crowd(200, 0, ".%s.tmp")
      File.utime(0, 0, *leftovers)
      jobs(3, "1GB")
      expect(leftovers.count { File.exist?(_1) }).to be_between(100, 199)
    end

    it "stays under its cap, though no job lives long" do
      old = crowd(200, 1_000)
      jobs(60, "220KB")
      expect(Dir["#{scratch}/*.pprof"].sum { |path| File.size(path) }).to be_between(170_000, 220 * 1024)
      expect(old.values_at(0, -1).map { File.exist?(_1) }).to eq([false, true])
    end
  end

  it "warns once if it cannot be made, and gets what waited once it can" do
    folder = scratch_file("taken", "")
    child = exporting(<<~RUBY, { "DD_PROFILING_OUTPUT_DIR" => folder })
      flushes = Array.new(3) { Collector.flush }
      File.delete(ENV["DD_PROFILING_OUTPUT_DIR"])
      wait_until { stats(:folder)[:delivered] == 3 }
      done flushes
    RUBY
    expect(result(child)).to eq([false] * 3)
    expect(child.warnings).to contain_exactly(include(folder, "a file is in the place of the folder"))
    expect(child.profiles.size).to eq(3)
  end

  it "leaves no part of a file, and keeps a bounded backlog, when writes fail half-way as on a full disk" do
    child = exporting(<<~RUBY, {})
      Process.setrlimit(:FSIZE, 300, Process::RLIM_INFINITY)
      40.times { Collector.flush }
      wait_until { stats(:folder)[:dropped] == 8 }
      done stats(:folder)
    RUBY
    expect(result(child)).to include(delivered: 0, waiting: 32, error: include("File too large"))
    expect(child.warnings.size).to eq(1)
    expect(child.profile_paths).to be_empty
  end

  it "holds only whole files after kill -9" do
    child = exporting(<<~RUBY, { "DD_PROFILING_COMPRESSION" => "none" })
      Integer(ENV.fetch("KILLS", 20)).times do
        reader, writer = IO.pipe
        pid = fork { Collector.flush && writer.write(".") && loop { Collector.flush } }
        reader.read(1)
        sleep rand * 0.005
        Process.kill(:KILL, pid)
        Process.wait(pid)
      end
      done
    RUBY
    expect(child.profiles.map(&:metadata)).to all(include(format: 1)).and have_attributes(size: be >= 20)
  end
end
