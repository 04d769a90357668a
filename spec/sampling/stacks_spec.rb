# frozen_string_literal: true

RSpec.describe "walked stacks" do
  # The differences from a backtrace that docs/profile-format.md lists, applied to a walked stack, leaf first.
  def as_backtrace_shows(frames)
    frames = without_internal_places(frames).map do |name, *place|
      [name.sub(/\A(block in )?(\S+#)?defined(_nested)?\z/, "(defined)"), *place]
    end
    return frames.map { |name, *place| [bare(name), *place] } if SamplingHelpers::RUBY < Gem::Version.new("3.4")

    frames = without_rescue_frames(frames)
    frames.each_cons(3) { |frame, _eval, (caller)| frame[0] = caller if frame[0] == "<compiled>" }
    frames
  end

  def without_rescue_frames(frames)
    frames.chunk_while { |(name), _| name.match?(/\A(rescue|ensure) in /) }
          .map { |run| [run.last.first, *run.first.drop(1)] }
  end

  def without_internal_places(frames)
    frames.reverse.each_with_object([]) do |(name, *place), shown|
      shown << [name, *(place.first.to_s.match?(/\A(<internal:|\z)/) && shown.any? ? shown.last.drop(1) : place)]
    end.reverse
  end

  def bare(name) = name.sub(/(\A| )[A-Z][\w:]*[#.]/, '\1')

  def backtrace(frames)
    without_internal_places(frames).map do |name, *place|
      name = name.sub(/\Ablock (\(2 levels\) )?in <class:Invoice>\z/, "(defined)")
      name = name.sub("Invoice#inherited_method", "Document#inherited_method").sub("Invoice#taxed", "Taxed#taxed")
      [name, place.first.to_s, place.last]
    end
  end

  jits = defined?(RubyVM::YJIT) ? [[], ["--yjit", "--yjit-call-threshold=1"]] : [[]]
  jits.each do |flags|
    it "equal Ruby's backtraces #{flags.first}" do
      walks = run_fixture("walk_shapes.rb", flags:).json

      expect(walks.size).to eq(27)
      walks.each do |shape, (walked, expected)|
        ours = as_backtrace_shows(walked)
        rubys = backtrace(expected)
        expect(ours).to eq(rubys), "in #{shape}, we have #{ours - rubys} and Ruby has #{rubys - ours}"
      end
    end

    # Each run has its script in a folder of its own.
    it "have the same files and lines without classes #{flags.first}" do
      with, without = [true, false].map do |shown|
        run = run_fixture("walk_shapes.rb", env: { "DD_PROFILING_EXPERIMENTAL_SHOW_CLASSES_ENABLED" => shown }, flags:)
        run.json.transform_values do |walked, _|
          walked.map { |_name, file, line| [file.sub(%r{.*/(?=script\.rb\z)}, ""), line] }
        end
      end

      expect(without).to eq(with).and have_attributes(size: 27)
    end
  end

  it "name each method after its owner" do
    names = run_fixture("walk_shapes.rb").json.transform_values { |walked, _| walked.map(&:first) }

    expect(names).to include(
      total: include("Billing::Invoice#total", "Billing::Audited#total"), sum: include("Billing::Audited#total"),
      taxed: include("Billing::Taxed#taxed"), inherited_method: include("Billing::Document#inherited_method"),
      inherited_alias: include("Billing::Document#inherited_method"), included_alias: include("Billing::Taxed#taxed"),
      singleton: include("Billing::Invoice.build"), c_singleton: include("IO.open"),
      nested: include("block (2 levels) in Billing::Invoice#nested"),
      defined: include("Billing::Invoice#defined"), defined_nested: include("block in Billing::Invoice#defined_nested"),
      rescuing: include("rescue in Billing::Invoice#rescuing"),
      anonymous_class: include("nameless"), singleton_of_object: include("nameless")
    )
  end

  it "have no line for a leaf that YJIT has compiled, and the exact lines of its callers",
     if: SamplingHelpers::JIT_FLAGS.any? do
    samples = run_sampled(<<~RUBY, flags: ["--yjit", "--yjit-call-threshold=1"]).samples.at_leaf("Object#count")
      def count(left)
        left.to_s
        left -= 1 while left > 0
      end
      def repeat = for_cpu(0.15) { count(1_000_000) }
      repeat
    RUBY

    expect(samples.map { |sample| sample.stack.first(2).map(&:line) }.uniq)
      .to eq([fast_mode == "signal" ? [0, 5] : [3, 5]])
  end

  { 1 => 400, 2 => 12 }.each do |seed, max_frames|
    it "are the same cached and fresh across GC, compaction and profiles (seed #{seed}, #{max_frames} frames)" do
      tally = run_fixture("walk_at_random.rb", env: { "SEED" => seed, "DD_PROFILING_MAX_FRAMES" => max_frames }).json

      expect(tally[:reused]).to be > tally[:frames] / 3
    end
  end

  it "flag as the same only unchanged frames, and a C method only under an unchanged caller" do
    walks = run_sampled(<<~RUBY, env: { "DD_PROFILING_SAMPLE_INTERVAL_MS" => 1000 }).json
      Lab.switch(:empty_handler, true)
      GC.disable
      def inner = Lab.walk
      def outer
        [1].cycle(1) { inner }
        [1].cycle(1) { return inner }
      end
      frames, _, same = outer
      report(**frames.map(&:first).zip(same).to_h)
    RUBY

    expect(walks).to include("<main>": true, "Object#outer": false, "Array#cycle": false, "Object#inner": true)
  end

  SamplingHelpers::MODES.each do |mode, env|
    it "keep both ends of a deep stack and mark the gap, #{mode}" do
      run = run_sampled(<<~RUBY, env: { "DD_PROFILING_MAX_FRAMES" => 21, **env })
        def bottom = Lab.sample(1)
        def dive(depth) = depth.zero? ? bottom : dive(depth - 1)
        def top = dive(500)
        top
      RUBY
      # A real tick can land there too.
      stack = run.samples.under("Object#bottom").min_by { |sample| sample.values["cpu-time"] }

      expect(stack.names.size).to eq(21)
      expect(stack.names.values_at(1, 9, 10, 11))
        .to eq(["Object#bottom", "Object#dive", "Truncated Frames", "Object#dive"])
      expect(stack.names.last(3)).to include("Object#top", "<main>")
    end

    it "have names that are the same on every boot, #{mode}" do
      samples = run_sampled(<<~'RUBY', env:).samples
        view = Class.new { def _app_views_issues_show_html_erb___4412_9020 = yield }.new
        inner = Class.new.const_set(:Inner, Class.new { def __tilt_1240 = yield }).new
        Thread.current.name = "worker of #{Object.new}"
        Object.class_eval("def step_1__2_3 = Lab.sample(1)", "#{Object.new}.rb")
        view._app_views_issues_show_html_erb___4412_9020 { inner.__tilt_1240 { step_1__2_3 } }
      RUBY
      sample = samples.at_leaf(/Lab.sample/).first

      expect(sample.names).to include("_app_views_issues_show_html_erb", "__tilt", "Object#step_1__2_3")
      expect(sample.leaf.file).to eq("#<Object>.rb")
      expect(sample.labels["thread name"]).to eq("worker of #<Object>")
    end
  end
end
