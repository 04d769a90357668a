# frozen_string_literal: true

require_relative "answers"

RSpec.describe "reading Marshal", :once do
  include Answers

  def dump(**changes)
    frame = { name: "caf\xE9", file: "a.rb", samples: 2**40, total_samples: 2**40 }
    Marshal.dump({ mode: :custom, samples: 2**40, frames: { 2**47 => frame } }.merge(changes))
  end

  # Why each of these files is skipped in a folder that also has a good one.
  def causes(files)
    scratch_file("run/good", dump)
    files.each_with_index { |bytes, index| scratch_file(format("run/%02d", index), bytes) }
    cli("top", "run").stderr.scan(%r{run/\d+ (.*); skipped$}).flatten
  end

  it "reads numbers of every length and any bytes in a name" do
    counts = [1, 122, 123, 255, 256, 65_535, 65_536, (2**24) + 1, (2**30) - 1, 2**30, 2**32, 2**61]
    frames = counts.to_h { |count| [count, { name: "f#{count}", line: -count, samples: count, total_samples: count }] }
    expect(costs(top(scratch_file("numbers", dump(frames:, samples: counts.sum)))))
      .to eq(counts.to_h { |count| ["f#{count}", count] })
    expect(costs(top(scratch_file("name", dump)))).to eq("caf\uFFFD" => 2**40)
  end

  it "follows links past every kind of value that Ruby numbers" do
    name = +"shared"
    metadata = [Time.now, Time.at(0, 1, :nsec, in: "+02:00"), 1.5, 1.5, 2**40, 2**40, 2**70, :é, Hash.new([]), name]
    frames = { 1 => { name:, samples: 1, total_samples: 1 } }
    expect(costs(top(scratch_file("links", Marshal.dump({ metadata:, mode: :custom, samples: 1, frames: })))))
      .to eq("shared" => 1)
  end

  it "refuses an object of any class, by name" do
    stub_const("Plain", Class.new)
    stub_const("Pair", Struct.new(:left))
    stub_const("Settings", Class.new(Hash))
    stub_const("Loader", Class.new { def marshal_dump = [] })
    stub_const("Packed", Class.new { def _dump(_depth) = "é" })
    objects = { Plain.new => "Plain", Pair.new => "Pair", Settings.new => "Settings", Loader.new => "Loader",
                Packed.new => "Packed", [].extend(Comparable) => "Comparable", File => "File", Kernel => "Kernel",
                /a/ => "Regexp", Gem::Requirement.new("1") => "Gem::Requirement" }
    expect(causes(objects.keys.map { |object| dump(metadata: { object: }) }))
      .to eq(objects.values.map { |name| "is refused: only plain data is read, and it has the class #{name}" })
  end

  it "refuses what is nested, endless, overlong, cut or not a profile" do
    lines = (1..20_000).to_h { |line| [line, [1, 1]] }
    repeated = (1..20_000).to_h { |id| [id, { name: "f", samples: 1, total_samples: 1, lines: }] }
    circle = {}.tap { |frames| frames[1] = frames }
    files = {
      "\x04\b#{"[\x06" * 1_000_000}0" => /nested more than 100 deep/, "\x04\b#{"I" * 1_000_000}" => /nested/,
      "\x04\b[\x04\xFF\xFF\xFF\x7F" => /cut short/, "\x04\b{\x04\xFF\xFF\xFF\x7F" => /cut short/,
      "\x04\b\"\x04\xFF\xFF\xFF\x7F" => /cut short/, "\x04\bl+\x04\xFF\xFF\xFF\x7F" => /cut short/,
      "\x04\b[\xFA" => /damaged at byte 3/, "\x04\b[\x06@\x09" => /damaged at byte 5/, dump.chop => /cut short/,
      dump * 2 => /give each dump a file/, dump(frames: repeated) => /repeats its own data/,
      dump(frames: circle) => /not a valid stackprof dump/, Marshal.dump("text") => /expected the hash of a profile/,
      Marshal.dump({ user: 1 }) => /missing field `mode`/
    }
    expect(causes(files.keys)).to match(files.values)
  end
end
