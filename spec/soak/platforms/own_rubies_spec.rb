# frozen_string_literal: true

require_relative "support/examples"

# rubocop:disable RSpec/BeforeAfterAll
RSpec.describe "A build from source" do
  # These Rubies have neither Fiddle nor zlib.
  programs = Stress::PROGRAMS.reject do |name|
    File.read("#{Stress::FOLDER}/programs/#{name}.rb").match?(/^require.*(fiddle|zlib|hoarder)/)
  end

  def own_ruby(name)
    "#{Rubies::CACHE}/ruby-#{name}/bin/ruby".tap { skip "needs that Ruby: #{Platform::SET_UP}" unless File.exist?(_1) }
  end

  context "with a Ruby that has no libruby.so" do
    include_context "with a visit"

    before(:context) do
      ruby = own_ruby("static")
      env = Platform.build_from_source(ruby, { "CARGO_TARGET_DIR" => Workspace::TARGET })
      @runs = Platform.new(ruby: [ruby], env:).visit(programs)
    end

    it "is of such a Ruby" do
      expect(run_command("readelf", "--dynamic", own_ruby("static")).stdout.scan(/lib(?:c|ruby)\.so/)).to eq ["libc.so"]
    end

    it_behaves_like "a platform", programs
    it_behaves_like "the fast path", "signal"
  end

  context "with musl" do
    include_context "with a visit"

    # Alpine has a Rust and a libgcc for musl. Here the standard library is compiled, and gets an unwinder that
    # needs nothing of glibc's.
    def musl_tools
      unwinder = Dir["#{Cross::TOOLS}/lib/gcc/x86_64-conda-linux-gnu/*/libgcc_eh.a"].first
      FileUtils.mkdir_p(libraries = "#{Cross::TARGET}/musl")
      File.write("#{libraries}/libgcc_s.so", "INPUT(#{unwinder})")
      { **Cross.cargo("x86_64-unknown-linux-musl"),
        "CARGO_TARGET_DIR" => Cross::TARGET, "RUSTC_BOOTSTRAP" => "1", "CARGO_UNSTABLE_BUILD_STD" => "std",
        "RUSTFLAGS" => "-Clinker=musl-gcc -L#{libraries}", "CC_x86_64_unknown_linux_musl" => "musl-gcc",
        "BINDGEN_EXTRA_CLANG_ARGS" => "-nostdlibinc -isystem /usr/include/x86_64-linux-musl" }
    end

    before(:context) do
      ruby = own_ruby("musl")
      env = Platform.build_from_source(ruby, musl_tools)
      # Alpine's compiler indexes the unwind tables by itself.
      @runs = Platform.new(ruby: [ruby], env:, compiler: %w[musl-gcc -Wl,--eh-frame-hdr]).visit(programs)
    end

    it "is for musl" do
      expect(facts[:platform]).to eq("x86_64-linux-musl")
      expect(run_command("readelf", "--version-info", *facts[:binary]).stdout).not_to include("GLIBC")
    end

    it_behaves_like "a platform", programs
    it_behaves_like "the fast path", "signal"
  end

  it "is what the gem for glibc asks for, on musl" do
    FileUtils.mkdir_p(home = "#{scratch}/datadog-profiling-1-x86_64-linux")
    FileUtils.cp_r(RubyProcess::LIB, home)
    scratch_file("#{File.basename(home)}/lib/datadog_profiling/3.3/#{CargoBuild::BINARY}",
                 File.binread(File.join(RubyProcess::ROOT, Workspace::BINARY)))
    run = run_command(own_ruby("musl"), "-rdatadog-profiling", "-e", "print :booted",
                      env: { "RUBYLIB" => "#{home}/lib", "DD_PROFILING_ENABLED" => "true" })

    expect([run.stdout, *run.warnings]).to match ["booted", /is for glibc.*--add-platform x86_64-linux-musl`/]
  end
end
# rubocop:enable RSpec/BeforeAfterAll
