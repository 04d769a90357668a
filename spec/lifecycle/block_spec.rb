# frozen_string_literal: true

RSpec.describe "A block of the application's" do
  include LifecycleHelpers

  it "may be a lambda, a Method or a proc, with or without a parameter" do
    child = run_program(<<~RUBY)
      def work = spin(0.06)
      blocks = [-> { work }, method(:work), ->(_) { work }, ->(*) { work }, proc { |_, _| work }]
      profiled = blocks.map { |block| DatadogProfiling.profile(&block).top.any? { _1[:name] == "Object#work" } }
      puts JSON.generate([profiled.uniq, DatadogProfiling.with_labels(a: 1, &-> { 7 })])
    RUBY
    expect(child.json).to eq([[true], 7])
  end

  { "raises" => "Class.new { def to_s = raise('secret') }.new", "is missing" => "BasicObject.new",
    "recurses" => "Class.new { def to_s = to_s }.new",
    "is not implemented" => "Class.new { def to_s = raise(NotImplementedError) }.new" }.each do |fault, value|
    it "runs with its other labels when a label's to_s #{fault}" do
      child = run_program(<<~RUBY)
        Collector.start
        def work = spin(0.1) || 7
        odd = #{value}
        puts DatadogProfiling.with_labels({ tenant: odd, plan: :gold }.compare_by_identity.tap { _1[odd] = 1 }) { work }
      RUBY
      expect(child.json).to eq(7)
      expect(child.warnings).to include(/\Awith_labels needs/).and all(satisfy { !_1.include?("secret") })
      labels = child.samples.under("Object#work").map { |sample| sample.labels.slice("tenant", "plan") }
      expect(labels.uniq).to eq([{ "plan" => "gold" }])
    end
  end

  it "still gets a timeout that strikes inside a label's to_s" do
    child = run_program(<<~RUBY)
      require "timeout"
      Collector.start
      slow = Class.new { def to_s = sleep(0.2).to_s }.new
      puts((Timeout.timeout(0.05, IOError) { DatadogProfiling.with_labels(a: slow) { sleep } } rescue $!.class).name.dump)
    RUBY
    expect([child.json, child.warnings]).to eq(["IOError", []])
  end

  describe "under profile(output:)" do
    let(:path) { File.join(scratch, "new/folder/block.pprof") }

    def ending_in(ending) = start_program(<<~RUBY)
      def work = spin(0.15)
      def profiled = DatadogProfiling.profile(output: #{path.dump}) { work; #{ending} }
      #{ending == "Thread.exit" ? "Thread.new { profiled }.join" : "catch(:out) { profiled }"}
    RUBY

    { "Dir.chdir('/')" => 0, "return" => 0, "throw :out" => 0, "Thread.exit" => 0, "raise IOError" => 1,
      "exit 3" => 3, "exit! 4" => 4, "exec 'exit 5'" => 5, "Process.kill(:INT, $$); sleep" => "INT",
      "Process.kill(:TERM, $$); sleep" => "TERM", "Process.wait(fork { exit! 0 })" => 0 }.each do |ending, status|
      it "is written to the file when it ends in `#{ending}`" do
        child = ending_in(ending).wait(check: false)
        expect(child.status.exitstatus || Signal.signame(child.status.termsig)).to eq(status), child.inspect
        expect(seconds_in(:work, Pprof.read(path).samples)).to be_within(0.06).of(0.15)
        expect([child.warnings, child.profile_paths]).to eq([[], []])
      end
    end

    it "keeps its own exception when the file cannot be written" do
      scratch_file("new", "")
      child = ending_in("raise IOError, 'its own'").wait(check: false)
      expect(child.stderr).to include("its own (IOError)")
      expect(child.warnings).to contain_exactly(/\Athe profile of a block was not written: Not a directory/)
    end
  end
end
