# frozen_string_literal: true

require_relative "support/arm_machine"
require_relative "support/examples"

# rubocop:disable RSpec/BeforeAfterAll, RSpec/InstanceVariable
RSpec.describe "The precompiled gem for aarch64" do
  before(:context) do
    skip "needs its tools and every Ruby: #{Platform::SET_UP}" if !Cross.precompiled("aarch64") || Rubies.missing.any?
    pkg = Scratch.directory
    run_command(RbConfig.ruby, "-rrake", "-e", "Rake.application.run", "package:aarch64",
                env: { "PKG" => pkg }, chdir: RubyProcess::ROOT, timeout: 7200)
    @gem = Dir["#{pkg}/*-aarch64-linux.gem"].first
  end

  { "3.1" => "safe-point", "3.3" => "signal", "3.4" => "signal" }.each do |series, mode|
    context "with Debian's Ruby #{series}" do
      include_context "with a visit"

      # An emulator takes minutes for them, so most Rubies get those that lean on the processor.
      programs = series == "3.3" ? Stress::PROGRAMS : %w[gc_compaction lock_convoys stack_overflow torn_frames]

      before(:context) do
        skip "needs a machine with that Ruby: #{Platform::SET_UP}" unless ArmMachine.ready?(series)
        @runs = ArmMachine.new(series, @gem).visit(programs)
      end

      it "installs without a compiler" do
        expect(runs[:install].stdout).to match(/Successfully installed datadog-profiling-.*-aarch64-linux$/)
        expect(facts).to include(platform: "aarch64-linux-gnu", binary: [%r{-aarch64-linux/lib/\w+/#{series}/}])
      end

      it "was built from headers that give each type the size that it has there" do
        sizes = ->(header) { File.read(header).scan(/^#define ((?:SIZEOF_\w+|WORDS_BIGENDIAN) .*)/).flatten }
        here = run_command(Rubies.installed[series], "-e", "print RbConfig::CONFIG['rubyarchhdrdir']").stdout
        there = Dir["#{ArmMachine::FILES}/ruby-#{series}/usr/include/aarch64-linux-gnu/ruby-#{series}*"].first

        expect(sizes.call("#{here}/ruby/config.h")).to match_array(sizes.call("#{there}/ruby/config.h"))
      end

      it_behaves_like "a platform", programs
      it_behaves_like "the fast path", mode
    end
  end
end
# rubocop:enable RSpec/BeforeAfterAll, RSpec/InstanceVariable
