# frozen_string_literal: true

require_relative "support/examples"
require_relative "support/relabelled_ruby"

RSpec.describe "The source gem on a Ruby that neither it nor rb-sys knows" do
  include_context "with a visit"

  before(:context) do # rubocop:disable RSpec/BeforeAfterAll
    skip "needs Ruby #{Rubies::SERIES.last}: #{Platform::SET_UP}" unless File.directory?(RelabelledRuby::ORIGINAL)
    ruby = RelabelledRuby.make(File.join(Workspace::TARGET, "next-ruby"))
    env = Platform.build_from_source(ruby, { "CARGO_TARGET_DIR" => Workspace::TARGET })
    @runs = Platform.new(ruby: [ruby], env:).visit
  end

  it "uses the fallback, leaves the collector alone, and says why" do
    expect(facts).to include(ruby: "4.1.0", stats: include(mode: "fallback"))
    expect(application.warnings).to include(/fallback mode.*layout is not known for Ruby 4\.1\.0/,
                                            /allocation profiling is off, because Ruby 4\.1\.0 is newer than this gem/)
    expect(profiles.last.sample_types.keys.grep(/\A(alloc|heap)/)).to be_empty
  end

  it_behaves_like "a platform", Stress::PROGRAMS
  it_behaves_like "waits with stacks"
end
