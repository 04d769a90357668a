# frozen_string_literal: true

require "tsort"

# Reads which modules of one Rust crate use which, from the `crate::`, `super::` and `self::` paths in its source.
# A module is the list of its names. A name that a module imports or re-exports is followed to where it comes from.
class RustModules
  def initialize(source)
    @texts = Dir.glob("**/*.rs", base: source).to_h do |file|
      names = file.delete_suffix(".rs").split("/") - %w[lib mod]
      [names, spread(File.read(File.join(source, file)).gsub(%r{//.*}, "").split(/^mod \w*tests \{/).first.to_s)]
    end
  end

  # For each module, the siblings that it or any module inside it uses. Names are joined with `::`.
  def uses
    arrows = @texts.flat_map do |from, text|
      text.scan(/\b(?:crate|super|self)(?:::\w+)+/).filter_map { |path| siblings(from, origin(absolute(path, from))) }
    end
    arrows.uniq.group_by(&:first).transform_values { |pairs| pairs.map(&:last).sort }
  end

  def circles
    arrows = uses
    children = ->(name, &block) { arrows.fetch(name, []).each(&block) }
    TSort.strongly_connected_components(arrows.method(:each_key), children).reject(&:one?).map(&:sort)
  end

  private

  # Writes `a::{b, c}` as `a::b, a::c`.
  def spread(text)
    group = /([\w:]+::)\{([^{}]*)\}/
    text = text.gsub(group) { Regexp.last_match.then { |found| spread_one(*found.captures) } } while text.match?(group)
    text
  end

  def spread_one(prefix, items) = items.split(",").map(&:strip).reject(&:empty?).map { prefix + _1 }.join(", ")

  def absolute(path, within)
    names = path.split("::")
    return names.drop(1) if names.first == "crate"

    within[0...(within.size - names.count("super"))] + (names - %w[super self])
  end

  def origin(path, steps = 5)
    holder = path.size.downto(0).map { |size| path.first(size) }.find { |names| @texts.key?(names) } || []
    name = path[holder.size]
    imports = @texts.fetch(holder, "").scan(/^(?:pub\S* )?use ([^;]*);/).join(",")
    source = name && imports[/[\w:]+::#{name}\b(?!::)/]
    source && steps.positive? ? origin(absolute(source, holder), steps - 1) : holder
  end

  def siblings(from, to)
    shared = from.zip(to).take_while { |one, other| one == other }.size
    [from, to].map { |names| names.first(shared + 1).join("::") } if from.size > shared && to.size > shared
  end
end
