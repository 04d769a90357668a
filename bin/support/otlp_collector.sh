# shellcheck shell=bash disable=SC2154
# Builds spec/export/collector, which is the OpenTelemetry Collector's OTLP receiver and no more. The Collector's
# sources come from Debian sid, or else through Go's module proxy. Only the program stays in the cache.

source bin/support/debian_suite.sh

collector_root=$cache/otlp-collector
collector_main=$PWD/spec/export/collector/main.go

# It need not be fast. The standard library keeps its flags, so that what `go tool pprof` has compiled serves again.
build_collector() { go build -gcflags='all=-N -l -dwarf=false' -gcflags=std= -ldflags='-s -w' -o "$collector_root/receiver" .; }

collector_from_debian() {
  # Large packages that only other parts of the Collector need.
  local unused='aws|arrow|circl|envoyproxy|gofpdf|gonum|google-(api|cloud|pprof)|mongodb|playground|sha1cd|x-(image|tools)'
  have apt-get && unpack_from_debian sid "$PWD/sources" "^golang-(?!.*($unused)).*-dev$" golang-opentelemetry-collector-dev &&
    GO111MODULE=off GOPATH=$PWD/sources/usr/share/gocode build_collector
}

collector_from_modules() {
  go mod init receiver && go get go.opentelemetry.io/collector/receiver/otlpreceiver@v0.152.0 &&
    GOFLAGS=-mod=mod build_collector
}

# If it fails, the spec is skipped and points to the log that this leaves.
setup_otlp_collector() (
  cmp -s "$collector_main" "$collector_root/main.go" && exit
  say "Building the OpenTelemetry Collector's receiver"
  PATH=$cache/go/bin:$PATH
  work=$(mktemp -d "$cache/build.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  rm -rf "$collector_root" && mkdir "$collector_root" && cd "$work" && cp "$collector_main" . || exit
  { collector_from_debian || collector_from_modules; } &>"$collector_root/build.log" && mv main.go "$collector_root" && exit
  tail -n 20 "$collector_root/build.log" >&2
  exit 1
)
