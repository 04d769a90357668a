# frozen_string_literal: true

require "rbs"
require "rubocop-ast"

# Finds the methods in lib/ that the matching file in sig/ does not declare, or declares with other parameters.
class SignatureCheck
  # What callers must know of a method's parameters. `rest` covers both `*` and `**`, as `**` may be spelled out in RBS.
  Shape = Struct.new(:required, :optional, :keywords, :rest) do
    def to_s = "#{required} required, #{optional} optional, keywords #{keywords}#{", and more" if rest}"

    def admits?(declared)
      rest ? declared.required >= required && (keywords - declared.keywords).empty? : self == declared
    end
  end

  READER = Shape.new(0, 0, [], false)
  WRITER = Shape.new(1, 0, [], false)

  def initialize(root) = @root = root

  def problems
    Dir.glob("**/*.rb", base: File.join(@root, "lib")).flat_map do |path|
      signatures = File.join(@root, "sig", "#{path}s")
      declared = File.exist?(signatures) ? declarations(parse_rbs(signatures), []) : []
      definitions(parse_ruby(File.join(@root, "lib", path))).filter_map do |name, shape|
        problem = compare(shape, declared.filter_map { |other, overload| overload if other == name })
        "sig/#{path}s: #{name} #{problem}" if problem
      end
    end
  end

  private

  def compare(shape, overloads)
    return "is not declared" if overloads.empty?

    "takes #{shape}, but is declared with #{overloads.join(" or ")}" if overloads.none? { |other| shape.admits?(other) }
  end

  def parse_ruby(path) = RuboCop::AST::ProcessedSource.from_file(path, 3.1).ast

  def definitions(ast)
    return [] unless ast

    ast.each_node(:def, :defs, :send).flat_map do |node|
      methods = node.send_type? ? attributes(node) : [[node.method_name, ruby_shape(node.arguments)]]
      methods.map { |name, shape| ["#{owner(node)}#{name}", shape] }
    end
  end

  def attributes(node)
    kind = node.method_name[/\Aattr_(reader|writer|accessor)\z/, 1] or return []
    node.arguments.select(&:sym_type?).flat_map { |symbol| accessors(kind, symbol.value) }
  end

  def accessors(kind, name)
    [([name, READER] unless kind == "writer"), (["#{name}=", WRITER] unless kind == "reader")].compact
  end

  # Such as `DatadogProfiling::Collector.` or `DatadogProfiling::Profile#`.
  def owner(node)
    scopes = node.each_ancestor(:class, :module, :casgn, :sclass).to_a
    names = scopes.reject(&:sclass_type?).map { |scope| scope.casgn_type? ? scope.name : scope.identifier.source }
    "#{names.reverse.join("::")}#{node.defs_type? || scopes.first&.sclass_type? ? "." : "#"}"
  end

  def ruby_shape(arguments)
    types = arguments.map(&:type)
    keywords = arguments.select { |argument| argument.kwarg_type? || argument.kwoptarg_type? }
    Shape.new(types.count(:arg) + types.count(:mlhs), types.count(:optarg), keywords.map { _1.children.first }.sort,
              types.intersect?(%i[restarg kwrestarg forward_arg forward_args]))
  end

  # From version 3, rbs returns the buffer and directives too.
  def parse_rbs(path)
    parsed = RBS::Parser.parse_signature(RBS::Buffer.new(name: Pathname(path), content: File.read(path)))
    parsed.first.is_a?(RBS::Buffer) ? parsed.last : parsed
  end

  def declarations(members, scope)
    members.flat_map do |member|
      next declarations(member.members, [*scope, member.name.to_s.delete_prefix("::")]) if member.respond_to?(:members)

      declared_methods(member).flat_map do |name, shape|
        marks = { instance: ["#"], singleton: ["."], singleton_instance: ["#", "."] }.fetch(member.kind)
        marks.map { |mark| ["#{scope.join("::")}#{mark}#{name}", shape] }
      end
    end
  end

  def declared_methods(member)
    kind = member.class.name[/Attr(Reader|Writer|Accessor)\z/, 1]
    return accessors(kind.downcase, member.name) if kind
    return [] unless member.is_a?(RBS::AST::Members::MethodDefinition)

    overloads = member.respond_to?(:overloads) ? member.overloads.map(&:method_type) : member.types
    overloads.map { |overload| [member.name, rbs_shape(overload.type)] }
  end

  def rbs_shape(function)
    Shape.new(function.required_positionals.size + function.trailing_positionals.size,
              function.optional_positionals.size,
              (function.required_keywords.keys + function.optional_keywords.keys).sort,
              !(function.rest_positionals || function.rest_keywords).nil?)
  end
end
