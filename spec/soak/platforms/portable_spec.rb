# frozen_string_literal: true

require_relative "support/examples"

# rubocop:disable RSpec/BeforeAfterAll, RSpec/InstanceVariable
RSpec.describe "The code that macOS gets, on a Linux without /proc" do
  # The others read /proc themselves.
  programs = Stress::PROGRAMS.reject { File.read("#{Stress::FOLDER}/programs/#{_1}.rb").include?("/proc/") }

  # A Ruby that can be moved finds its library through /proc.
  def without_proc
    ["unshare", "--map-root-user", "--mount", "sh", "-c", 'mount -t tmpfs none /proc && exec "$@"', "sh",
     "env", "LD_LIBRARY_PATH=#{File.expand_path("../../lib", @ruby)}", @ruby]
  end

  def build
    FileUtils.cp_r(%w[exe lib].map { File.join(RubyProcess::ROOT, _1) }, @copy = Scratch.directory)
    run_command(@ruby, "-r./rakelib/support/workspace", "-e", <<~RUBY, @copy, chdir: RubyProcess::ROOT, timeout: 3600)
      CargoBuild.build(File.dirname(File.join(ARGV[0], Workspace::BINARY)),
                       target: Workspace::TARGET, features: %w[lab portable])
    RUBY
  end

  def cli(*arguments, **options)
    run_command(*without_proc, "#{@copy}/exe/datadog-profiling", *arguments,
                env: { "RUBYLIB" => "#{@copy}/lib" }, **options)
  end

  # Public calls can read the stack of another thread from Ruby 3.3.
  { "3.1" => "waits without stacks", "3.4" => "waits with stacks" }.each do |series, waits|
    context "with Ruby #{series}" do
      include_context "with a visit"

      before(:context) do
        @ruby = Rubies.installed[series] || skip("needs Ruby #{series}: #{Platform::SET_UP}")
        skip "needs user namespaces, to hide /proc" unless system("unshare", "--map-root-user", "--mount", "true")
        build
        @runs = Platform.new(ruby: without_proc, env: { "RUBYLIB" => "#{@copy}/lib" }).visit(programs)
      end

      it "uses the fallback, and says what is off and why" do
        expect(facts[:stats]).to include(mode: "fallback")
        expect(application.warnings)
          .to include(/fallback mode.*known only for Linux/, /native frames is off.*needs Linux/,
                      /`malloc` can be watched only on Linux/, /what holds the heap is off.*needs Linux/)
        expect(profiles.last.metadata[:memory]).to be_nil
      end

      it "samples allocations and the live heap" do
        expect(%w[alloc-samples heap-live-samples].map { samples.total(_1) }).to all(be_positive)
      end

      it "runs a program from the command line, and reports on it" do
        script = scratch_file("work.rb", "def work = 30_000_000.times {}\nwork")
        cli("exec", "--output", "#{scratch}/profiles", "--", @ruby, script)
        cli("report", "#{scratch}/profiles", "--output", "#{scratch}/report.html")

        expect([cli("top", "#{scratch}/profiles").stdout, File.read("#{scratch}/report.html")])
          .to all(include("Object#work"))
      end

      it "says that talking to a running process needs Linux" do
        expect(cli("ps", check: false).stderr).to include("talking to a running process needs Linux")
      end

      it_behaves_like "a platform", programs
      it_behaves_like waits
    end
  end
end
# rubocop:enable RSpec/BeforeAfterAll, RSpec/InstanceVariable
