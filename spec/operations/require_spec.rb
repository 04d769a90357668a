# frozen_string_literal: true

RSpec.describe "The loading of files" do
  include CommandLine

  let(:program) do
    <<~RUBY
      require "json"
      $LOAD_PATH.unshift("lib", "gems/heavy-1.0.0/lib")
      module Kernel
        alias_method :require_without_wrapper, :require
        def require(path) = require_without_wrapper(path)
      end
      results = [require("slow"), require("slow"), Kernel.require("heavy"), load("lib/again.rb"), load("lib/again.rb", true)]
      autoload :Lazy, "lazy"
      Lazy
      errors = ["missing", "broken", 7].map { |name| begin; require name; rescue LoadError, StandardError => e; [e.class, e.backtrace]; end }
      puts JSON.generate([results, errors, $callers, method(:require_relative).source_location])
    RUBY
  end

  before do
    scratch_file("lib/slow.rb", "sleep 0.3\nrequire_relative 'inner'")
    scratch_file("lib/inner.rb", "$callers = caller\nsleep 0.1")
    scratch_file("lib/again.rb", "")
    scratch_file("lib/lazy.rb", "Lazy = 1")
    scratch_file("lib/broken.rb", "raise 'broken'")
    scratch_file("gems/heavy-1.0.0/lib/heavy.rb", "require 'heavy/part'")
    scratch_file("gems/heavy-1.0.0/lib/heavy/part.rb", "sleep 0.3")
    scratch_file("main.rb", program)
  end

  def boot(*flags, env: {})
    env = { "DD_PROFILING_ENABLED" => "true", **env }
    run_command(RbConfig.ruby, "-w", *flags, "main.rb", chdir: scratch, env:)
  end

  it "is counted by file and by gem, and looks to the program as it does without the profiler" do
    run = boot("-rdatadog-profiling")
    rows = cli_json("top", run.output_dir, "--by", "require", "-n", "0")[:rows].to_h { |row| [row[:name], row] }
    slow, inner, heavy = rows.values_at("lib/slow.rb", "lib/inner.rb", "heavy")

    expect([run.json, run.stderr]).to eq(boot.then { [_1.json, _1.stderr] })
    expect(rows.select { |name, _| name.start_with?("lib/", "heavy") }.transform_values { _1[:count] })
      .to eq("lib/slow.rb" => 1, "lib/inner.rb" => 1, "lib/again.rb" => 2, "lib/lazy.rb" => 1, "heavy" => 2)
    expect([slow[:self], inner[:self], heavy[:self]]).to match([be >= 3e8, be >= 1e8, be >= 3e8])
    expect([slow[:total], heavy[:total]]).to eq([slow[:self] + inner[:total], heavy[:self]])
  end

  it "ends `exec` with the slow line and the slow gem", :once do
    output = cli("exec", "--output", "profiles", "--", RbConfig.ruby, "main.rb").stderr

    expect(output).to match(%r{slow_boot.*\n +lib/slow\.rb:1 }).and match(/Slow boot: heavy.*\n +main\.rb:5 /)
    expect(output).to include("datadog-profiling summary profiles")
  end

  it "is said to be missing without private access to the VM", :once do
    run = boot("-rdatadog-profiling", env: { "DD_PROFILING_PRIVATE_VM_ACCESS_ENABLED" => "false" })

    expect(cli("top", run.output_dir, "--by", "require").stdout).to include("only where it has private access")
  end
end
