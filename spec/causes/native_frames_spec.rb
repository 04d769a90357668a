# frozen_string_literal: true

RSpec.describe "Native frames" do
  let(:env) { { "DD_PROFILING_NATIVE_FRAMES_ENABLED" => "true" } }
  let(:library) { Stress.library("layers", "-Wl,--build-id", "-fomit-frame-pointer") }

  # Calls `outer` of a library for 0.2 s in each way, after the recorder has had time to see the library.
  def program(library) = <<~RUBY
    require "fiddle"
    HELD, FREE = [true, false].map do |need_gvl|
      Fiddle::Function.new(($library ||= Fiddle.dlopen(#{library.dump}))["outer"], [Fiddle::TYPE_INT] * 2, Fiddle::TYPE_INT, need_gvl:)
    end
    def held = HELD.call(200, 1)
    def free = FREE.call(200, 1)
    def deep = FREE.call(60, 200)
    def ruby(left = 10_000_000) = (left -= 1 while left > 0)
    sleep 0.3
    held && free && deep && ruby
  RUBY

  def beneath_call(samples)
    samples.max_by { _1.values["cpu-time"] }.names.take_while { _1 != "Fiddle::Function#call" }
  end

  it "show C functions beneath their method, with the GVL and without, and nothing of the interpreter" do
    samples = run_sampled(program(library), env:).samples

    %w[held free].map { samples.under("Object##{_1}").at_leaf("inner") }.each do |work|
      expect(work.total).to be_within(7e7).of(2e8)
      expect(beneath_call(work)).to start_with("inner", "outer", "outer").and(satisfy { _1.grep(/\Avm_/).empty? })
    end
    expect(beneath_call(samples.under("Object#deep").at_leaf("inner"))).to end_with("outer", "Truncated Frames")
    expect(samples.under("Object#ruby").flat_map(&:stack).map(&:file).grep(/\.so/)).to be_empty
  end

  it "give a stripped function its library, build ID and address, for pprof too", :once do
    run_command("strip", "-o", stripped = File.join(scratch, "stripped.so"), library)
    address = run_command("nm", library).stdout[/^(\h+) t inner$/, 1].hex
    build_id = run_command("readelf", "--notes", library).stdout[/Build ID: (\h+)/, 1]
    run = run_sampled(program(stripped), env:)
    leaf = run.samples.under("outer").max_by { _1.values["cpu-time"] }.leaf

    expect(leaf)
      .to have_attributes(name: "stripped.so+0x#{address.to_s(16)}", file: "#{stripped} (build ID #{build_id})")
    expect(run_command(*Tools.pprof, "-raw", "-symbolize=none", run.profile_paths.first).stdout)
      .to include("#{stripped} #{build_id}", "0x#{address.to_s(16)} M=")
  end

  it "are in the profile of a block", :once do
    run = run_sampled(<<~RUBY, env: { "DD_PROFILING_ENABLED" => nil })
      require "zlib"
      noise = Random.new(1).bytes(300_000)
      profile = DatadogProfiling.profile(native_frames: true) { for_cpu(0.2) { Zlib.deflate(noise) } }
      report(**profile.top(limit: nil).to_h { [_1[:name].to_sym, _1[:total]] })
    RUBY

    expect(run.json[:deflate]).to be > 1.2e8
  end

  it "are off in the fallback, which says so", :once do
    run = run_sampled("burn(0.02)", env: { **env, **SamplingHelpers::MODES["without signals"] })

    expect(run.warnings).to match([/native frames is off, because the fallback mode has no signal/])
  end
end
