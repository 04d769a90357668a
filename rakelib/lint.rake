# frozen_string_literal: true

require_relative "support/workspace"

desc "Run RuboCop, ShellCheck, rustfmt and clippy"
task lint: %w[lint:ruby lint:shell lint:rust]

namespace :lint do
  task(:ruby) { ruby "-e", 'load Gem.bin_path("rubocop", "rubocop")', verbose: false }

  task(:shell) { sh "shellcheck", "--external-sources", ".ci/run", "bin/test", "bin/demo", *Dir["bin/support/*.sh"] }

  task :rust do
    sh "cargo", "fmt", "--all", "--check"
    Workspace.cargo("clippy", "--workspace", "--all-targets", "--all-features", "--", "-D", "warnings")
  end
end

desc "Check that the signatures in sig/ are valid and match the code in lib/"
task :types do
  require_relative "support/signature_check"

  ruby "-e", 'load Gem.bin_path("rbs", "rbs")', "--", "-I", "sig", "validate", verbose: false, out: File::NULL
  problems = SignatureCheck.new(CargoBuild::ROOT).problems
  abort problems.join("\n") unless problems.empty?

  puts "Every method in lib/ has a signature of the same shape."
end
