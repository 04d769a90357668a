# frozen_string_literal: true

RSpec.describe "The layers of the Rust code", :once do
  def modules_of(crate) = RustModules.new(File.join(RubyProcess::ROOT, "ext", crate, "src"))

  def files_with(pattern)
    Dir.glob("ext/**/*.rs", base: RubyProcess::ROOT).select do |file|
      File.read(File.join(RubyProcess::ROOT, file)).match?(pattern)
    end
  end

  it "would show a circle, even one that goes through a re-export or a nested module" do
    { "lib" => "pub use c::{Other, Thing};", "a" => "use crate::{b::inner::X, d};", "b/mod" => "mod inner;",
      "b/inner" => "fn f() { crate::Thing::new() }", "c" => "use super::a::Y;", "d" => "// crate::a" }
      .each { |name, text| scratch_file("src/#{name}.rs", text) }

    expect(RustModules.new(File.join(scratch, "src")).circles).to eq([%w[a b c]])
  end

  Dir.children(File.join(RubyProcess::ROOT, "ext")).each do |crate|
    it "have no circle among the modules of #{crate}" do
      expect(modules_of(crate).circles).to be_empty
    end
  end

  it "have no source that uses another" do
    used = modules_of("sources").uses.reject { |name, _| name.include?("::") }

    expect(used.keys).to include("cpu", "heap", "wall")
    expect(used.values.flatten.uniq).to contain_exactly("settings", "source")
  end

  it "let only the entry points look the profiler up" do
    readers = files_with(/Profiler::(existing|enter|get_or_create)\b/).map { |file| file[%r{/src/(\w+)}, 1] }

    expect(readers.uniq).to match_array(%w[api hooks lab listener])
  end

  it "keep prost's hidden module to one file" do
    expect(files_with(/prost::(\{[^}]*)?encoding/)).to eq(["ext/profile/src/pprof/fields.rs"])
  end
end
