# frozen_string_literal: true

require_relative "support/command_batch"
require_relative "support/release"

RSpec.describe "the released exit codes", :once do
  include CommandBatch
  include CommandLine

  before do
    FileUtils.cp_r("#{Release.new("b678787").path("profiles")}/.", scratch)
    scratch_file("notes.txt", "notes")
  end

  {
    0 => ["top before", "top .", "report before", "convert before", "diff before after", "doctor", "exec -- true",
          "diff before after --fail-above 1000", "diff after before --fail-above 0"],
    1 => ["top nowhere", "top notes.txt", "report notes.txt", "convert notes.txt", "diff before nowhere",
          "top before --type colour", "report before --output no/where.html", "exec --output notes.txt -- true"],
    2 => ["", "colour", "top", "report", "convert", "diff before", "exec", "top before --by colour",
          "top before --colour", "diff before after --fail-above much", "doctor --colour"],
    3 => ["diff before after --fail-above 10", "diff before after --fail-above 10 --json"],
    42 => ["exec -- sh -c 'exit 42'"],
    126 => ["exec -- ./notes.txt"],
    127 => ["exec -- ./nothing"]
  }.each do |code, lines|
    it "are #{code} for `#{lines.first}` and the like" do
      expect(lines.zip(commands(*lines).map(&:exit_code)).to_h).to eq(lines.to_h { |line| [line, code] })
    end
  end

  it "are 1 when doctor finds a problem" do
    expect(cli("doctor", env: { "DD_PROFILING_MAX_FRAMES" => "many" }, check: false).status.exitstatus).to eq(1)
  end

  it "are 130 after an interrupt" do
    File.mkfifo(pipe = File.join(scratch, "pipe"))
    run = RubyProcess.new([*CommandLine::ARGV, "top", pipe])
    writer = eventually("the command to open its input") do
      File.open(pipe, File::WRONLY | File::NONBLOCK)
    rescue Errno::ENXIO
      nil
    end
    expect(run.signal("INT").wait(check: false).status.exitstatus).to eq(130)
  ensure
    writer&.close
  end

  it "give way to the signal that ended the command of exec" do
    expect(cli("exec", "--", "sh", "-c", "kill -TERM $$", check: false).status.termsig).to eq(Signal.list["TERM"])
  end
end
