# frozen_string_literal: true

require_relative "support/workspace"

desc "Run RuboCop, ShellCheck, ESLint, Prettier, rustfmt and clippy"
task lint: %w[lint:ruby lint:shell lint:page lint:rust]

namespace :lint do
  task(:ruby) { ruby "-e", 'load Gem.bin_path("rubocop", "rubocop")', verbose: false }

  task(:shell) { sh "shellcheck", "--external-sources", ".ci/run", "bin/test", "bin/demo", *Dir["bin/support/*.sh"] }

  task :page do
    scripts = Dir["{ext/report/page,spec/report/page/support}/*.js", "eslint.config.js"]
    sh "node_modules/.bin/eslint", "--max-warnings", "0", *scripts, verbose: false
    sh "node_modules/.bin/prettier", "--check", "ext/report/page/types.d.ts", *scripts, verbose: false
  end

  task :rust do
    sh "cargo", "fmt", "--all", "--check"
    Workspace.cargo("clippy", "--workspace", "--all-targets", "--features", "lab", "--", "-D", "warnings")
  end
end

desc "Check that the signatures in sig/ are valid and match the code in lib/, and the types of the report's scripts"
task :types do
  require_relative "support/signature_check"

  ruby "-e", 'load Gem.bin_path("rbs", "rbs")', "--", "-I", "sig", "validate", verbose: false, out: File::NULL
  problems = SignatureCheck.new(CargoBuild::ROOT).problems
  abort problems.join("\n") unless problems.empty?

  puts "Every method in lib/ has a signature of the same shape."
  sh "node_modules/.bin/tsc"
end
