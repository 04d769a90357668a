# frozen_string_literal: true

# The tasks are in rakelib/. bin/test installs what they need.

desc "Run every check on this Ruby"
task default: %w[lint types compile cargo:test cargo:loom spec bench:quick]
