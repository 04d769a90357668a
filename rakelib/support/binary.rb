# frozen_string_literal: true

require "rubygems"

# A built extension, and what it asks of the system that loads it.
class Binary
  GLIBC = Gem::Version.new("2.28")
  MACHINES = { "x86_64" => "X86-64", "aarch64" => "AArch64" }.freeze
  LIBRARIES = /\A(lib(c|m|dl|rt|pthread|util|gcc_s)|ld-linux-[\w-]+)\.so\.\d\z/
  OF_RUBY = /\A(rb|ruby|st|onig)_/

  def initialize(path) = @path = path

  # The newest release whose symbols it uses.
  def glibc = read("--version-info").scan(/Name: GLIBC_(\d[\d.]*)/).flatten.map { Gem::Version.new(_1) }.max

  # Why it would not work with every build of its Ruby, on every system with that processor and GLIBC.
  def faults(cpu)
    dynamic = read("--dynamic")
    [*("it is not for #{cpu}" unless read("--file-header").match?(/Machine:.*#{MACHINES.fetch(cpu)}/)),
     *("it needs glibc #{glibc}, which is later than #{GLIBC}" if glibc && glibc > GLIBC),
     *read("--version-info").scan(/Name: (GLIBC_\D\w*)/).map { |(name)| "it needs #{name}" },
     *dynamic.scan(/NEEDED.*\[(.+)\]/).flatten.grep_v(LIBRARIES).map { |name| "it needs #{name}" },
     *dynamic.scan(/R(?:UN)?PATH.*\[(.+)\]/).map { |(path)| "it looks for libraries in #{path}" },
     *unlinked.map { |name| "it needs #{name}, which glibc #{GLIBC} lacks" }]
  end

  private

  # A library may leave any symbol undefined. One that the linker has found has a version.
  def unlinked = read("--dyn-syms").scan(/ GLOBAL .* UND (\w+)$/).flatten.grep_v(OF_RUBY)

  def read(part)
    IO.popen({ "LC_ALL" => "C" }, ["readelf", "--wide", part, @path], &:read).tap do
      raise "readelf could not read #{@path}" unless Process.last_status.success?
    end
  end
end
