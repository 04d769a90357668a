inherit_from: ../../../.rubocop.yml

# These programs are about which frames the VM pushes, so their blocks, loops and evals must stay as they are.
Style/SymbolProc:
  Enabled: false

Lint/UselessMethodDefinition:
  Enabled: false

Lint/UnreachableLoop:
  Enabled: false

Style/SpecialGlobalVars:
  EnforcedStyle: use_perl_names

Naming/MethodParameterName:
  AllowedNames: [id, n]

Style/EvalWithLocation:
  Enabled: false

Style/PerlBackrefs:
  Enabled: false
