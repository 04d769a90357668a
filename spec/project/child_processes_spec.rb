# frozen_string_literal: true

RSpec.describe "A child process of the specs", :once do
  it "takes what it has started with it, though it has ended itself" do
    lock = scratch_file("lock", "")
    free = -> { File.open(lock) { |file| file.flock(File::LOCK_EX | File::LOCK_NB) } }
    child = run_ruby("($held = File.open(ARGV[0])).flock(File::LOCK_EX); fork { sleep }", args: [lock])

    expect(free.call).to be false
    child.stop
    eventually("the end of its child", &free)
  end

  it "spares a stranger that has got its number since" do
    run = run_alone(RbConfig.ruby, "-r#{RubyProcess::ROOT}/spec/support/ruby_process", "-e", <<~RUBY)
      ended = RubyProcess.new(["true"]).wait
      File.write("/proc/sys/kernel/ns_last_pid", ended.pid - 1)
      stranger = spawn("sleep", "60", pgroup: true)
      ended.stop
      Process.kill("TERM", stranger)
      p [stranger == ended.pid, Signal.signame(Process.wait2(stranger).last.termsig)]
      Scratch.remove_all
    RUBY

    expect(run.stdout).to eq %([true, "TERM"]\n)
  end
end
