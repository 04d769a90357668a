# frozen_string_literal: true

require_relative "ruby_process"

# Runs the programs in spec/safety/programs with everything switched on.
module Stress
  FOLDER = File.expand_path("../safety", __dir__)
  PROGRAMS = Dir.glob("*.rb", base: "#{FOLDER}/programs").map { |file| File.basename(file, ".rb") }.freeze
  SKIPPED = 77
  COMPILING = Mutex.new
  EVERYTHING = { "DD_PROFILING_ALLOCATION_ENABLED" => "true", "DD_PROFILING_EXPERIMENTAL_HEAP_ENABLED" => "true",
                 "DD_PROFILING_NATIVE_MEMORY_ENABLED" => "true", "DD_PROFILING_EXCEPTION_ENABLED" => "true",
                 "DD_PROFILING_UPLOAD_PERIOD" => "1" }.freeze
  # It is not among those, because the fallback refuses it.
  NATIVE_FRAMES = { "DD_PROFILING_NATIVE_FRAMES_ENABLED" => "true" }.freeze
  # For specs that look for a short piece of work. On a busy machine the default target lets the interval grow past it.
  STEADY = { **EVERYTHING, "DD_PROFILING_OVERHEAD_TARGET_PERCENTAGE" => "20" }.freeze
  PUBLIC_CALLS = { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => "false" }.freeze
  JITS = [nil, *("--yjit" if RubyVM.const_defined?(:YJIT))].freeze

  # Ruby 3.2.0 to 3.2.2 crash in the allocation hook, so the profiler refuses it.
  ALLOCATIONS = !RUBY_VERSION.match?(/\A3\.2\.[012]\z/)

  # For scripts: `burn`, `now` and the like, and short names for the gem's parts. `spin` is for specs that judge
  # how much time was seen. It neither allocates nor reads the CPU clock often: on a shared core each reading, which a
  # step of GC makes too, is a chance to be preempted before the kernel's tick, and so to run unseen.
  PRELUDE = <<~RUBY.freeze
    require "json"
    require "#{FOLDER}/program"
    Warning[:experimental] = false
    Collector = DatadogProfiling::Collector
    def lab = Collector.stats && DatadogProfiling.const_get(:Native)::Lab

    def spin(seconds)
      finish = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) + seconds
      150_000.times {} while Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID) < finish
    end
  RUBY

  module_function

  # `options` go into RUBYOPT, so that the Rubies that the program starts get them too.
  def start(name, seconds:, options: [], env: {}, wrapper: [])
    env = { "DD_PROFILING_ENABLED" => "true", "STRESS_SECONDS" => seconds, **EVERYTHING, **env,
            "STRESS_HOARDER" => library("hoarder"), "STRESS_LAYERS" => library("layers"),
            "RUBYOPT" => ["-rdatadog-profiling", *options].compact.join(" ") }
    RubyProcess.new([*wrapper, RbConfig.ruby, "#{FOLDER}/programs/#{name}.rb"], env:)
  end

  # What the gem has said, but for its refusal of the allocation hook.
  def messages(child) = ALLOCATIONS ? child.warnings : child.warnings.grep_v(/\Aallocation profiling is off/)

  # Compiles a C file of spec/safety/native, and returns the path of the library.
  def library(name, *flags)
    COMPILING.synchronize do
      (@libraries ||= {})[[name, flags]] ||= File.join(Scratch.directory, "#{name}.so").tap do |path|
        system("cc", "-shared", "-fPIC", "-O1", *flags, "-o", path, "#{FOLDER}/native/#{name}.c", "-ldl", "-pthread",
               exception: true)
      end
    end
  end
end
