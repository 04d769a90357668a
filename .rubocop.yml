require: rubocop-rspec

AllCops:
  TargetRubyVersion: 3.1
  NewCops: disable
  SuggestExtensions: false
  Exclude:
    - "{node_modules,pkg,target,tmp,vendor}/**/*"

Layout/LineLength:
  Max: 120

Style/StringLiterals:
  EnforcedStyle: double_quotes

Style/StringLiteralsInInterpolation:
  EnforcedStyle: double_quotes

Style/FormatStringToken:
  Enabled: false

# `DatadogProfiling` is reopened in every file and described in one.
Style/Documentation:
  AllowedConstants: [DatadogProfiling]
  Exclude:
    - "{benchmarks,demo,spec}/**/*"

# Bundler requires a gem by its name.
Naming/FileName:
  Exclude:
    - lib/datadog-profiling.rb

Naming/VariableNumber:
  Enabled: false

Metrics/AbcSize:
  Max: 25

Metrics/BlockLength:
  Exclude:
    - "{benchmarks,rakelib,spec}/**/*"
    - "*.gemspec"

Metrics/ClassLength:
  Max: 150

Metrics/ModuleLength:
  Max: 150

Metrics/MethodLength:
  Max: 20
  CountAsOne: [array, hash, heredoc]

Metrics/CyclomaticComplexity:
  Max: 10

Metrics/PerceivedComplexity:
  Max: 10

Metrics/ParameterLists:
  CountKeywordArgs: false

# Most examples run a whole program in a child process and then check several things about it.
RSpec/DescribeClass:
  Enabled: false

RSpec/ExampleLength:
  Max: 30
  CountAsOne: [array, hash, heredoc]

RSpec/MultipleExpectations:
  Enabled: false

RSpec/FilePath:
  Enabled: false
