# frozen_string_literal: true

require_relative "support/workspace"

desc "Build the extension for this Ruby, with the hooks that specs and benchmarks use"
task compile: Workspace::BINARY

file Workspace::BINARY => FileList["Cargo.{toml,lock}", "ext/**/*"] do
  CargoBuild.build(File.dirname(Workspace::BINARY), target: Workspace::TARGET, features: ["lab"])
end
