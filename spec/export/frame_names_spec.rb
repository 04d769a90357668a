# frozen_string_literal: true

# Datadog's profiler gives a frame the name that Ruby calls its base label.
RSpec.describe "Frames with DD_PROFILING_EXPERIMENTAL_SHOW_CLASSES_ENABLED=false" do
  source = <<~'RUBY'
    require File.join(ARGV.first, "shapes")
    $truth = {}

    def look(shape)
      $truth[shape] = caller_locations.map(&:base_label)
      DatadogProfiling.with_labels(shape:) { Lab.sample(1_000_000) }
    end

    # Backtraces and samples have other frames for a resumed fiber, and for a block that is written in C.
    SHAPES.except(:fiber, :enumerator, :c_in_c).each { |name, shape| shape.call { look(name) } }
    class Outer
      class << self
        [1].each { [2].each { look(:singleton_class) } }
      end
    end
    eval "def _app_views_cart_html_erb___123_456 = [1].each { look(:template) }", binding, "cart.html.erb"
    _app_views_cart_html_erb___123_456
    File.write("required.rb", "[1].each do\n raise\nrescue\n [1].each { look(:required) }\nend")
    require "./required"
    report(**$truth)
  RUBY

  # A clause or a built-in method may be a frame of its own or not, by the version of Ruby. Its name is what matters.
  def names(frames, built_in) = (frames.map(&:first) - built_in).chunk(&:itself).map(&:first)

  SamplingHelpers::MODES.each do |mode, env|
    it "have Datadog's names #{mode}" do
      run = run_sampled(source, args: [SamplingHelpers::FIXTURES],
                                env: { "DD_PROFILING_EXPERIMENTAL_SHOW_CLASSES_ENABLED" => "false", **env })
      sampled = run.samples.under("sample").to_h do |sample|
        [sample.labels["shape"].to_sym, sample.stack.reverse.take_while { _1.name != "look" }.reverse.map(&:to_a)]
      end

      expect(sampled.keys).to match_array(run.json.keys).and have_attributes(size: 27)
      run.json.each do |shape, frames|
        built_in = sampled[shape].filter_map { |name, file| name if file.start_with?("<internal:") }
        rubys = frames.map { |name| [name.delete_suffix("___123_456")] }
        expect([shape, names(sampled[shape], built_in)]).to eq([shape, names(rubys, built_in)])
      end
      expect(sampled[:template].first).to eq(["_app_views_cart_html_erb", "cart.html.erb", 1])
      expect(run.samples.flat_map(&:names)).to all(satisfy { |name| !name.match?(/\A(block|rescue|ensure) |[#.]/) })
    end
  end
end
