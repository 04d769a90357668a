# shellcheck shell=bash disable=SC2034
# Installs what bin/test and bin/demo need. Each function does nothing when its part is already there.
#
# Ruby and its gems come from Debian's packages where Ruby is absent or is Debian's own, and packages may be installed.
# Otherwise they come from your Ruby and RubyGems. All else goes under $cache, which is safe to delete.

cache=${XDG_CACHE_HOME:-$HOME/.cache}/datadog-profiling
debian_gems=/usr/share/rubygems-integration/all
mkdir -p "$cache"
[[ -d $HOME/.cargo/bin ]] && PATH=$PATH:$HOME/.cargo/bin

say() { printf '\n== %s\n' "$*"; }
die() { printf '%s: %s\n' "${0##*/}" "$*" >&2 && exit 1; }
have() { command -v "$1" >/dev/null; }

# Runs a command and shows its output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || { printf '%s\n' "$output" >&2 && return 1; }
}

as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Fails if some are missing and cannot be installed.
debian_packages() {
  have apt-get || return 1
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || { have sudo && { sudo -n true 2>/dev/null || [[ -t 0 ]]; }; } || return 1

  say "Installing ${missing[*]}"
  [[ -n ${apt_updated:-} ]] || quietly as_root apt-get update || true
  apt_updated=1
  quietly as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

# conda_package FOLDER PROGRAM SPEC: fails if it is missing and cannot be installed.
conda_package() {
  [[ -x $cache/$1/bin/$2 ]] && return
  have micromamba || return 1
  say "Installing $3 from conda-forge"
  quietly micromamba create -y -p "$cache/$1" -c conda-forge "$3"
}

conda_ruby() { conda_package "ruby-$1" ruby "ruby=$1"; }

# program NAME DEBIAN_PACKAGE
program() { have "$1" || debian_packages "$2" || die "$1 is needed. Install it (on Debian, the package $2) and try again."; }

# python_environment FOLDER REQUIREMENT
python_environment() {
  [[ $(cat "$cache/$1/requirement" 2>/dev/null) == "$2" ]] && return
  python3 -c 'import ensurepip' 2>/dev/null || debian_packages python3-venv || die "Python 3 with venv is needed."
  say "Installing $2"
  python3 -m venv "$cache/$1"
  quietly "$cache/$1/bin/pip" install "$2"
  echo "$2" >"$cache/$1/requirement"
}

# The linter, the formatter and the type checker of the report's scripts, as package-lock.json has them.
setup_node() {
  program node nodejs
  program npm npm
  cmp -s package-lock.json node_modules/installed.json && return
  say "Installing ESLint, Prettier and TypeScript"
  quietly npm ci --ignore-scripts --no-audit --no-fund
  cp package-lock.json node_modules/installed.json
}

ruby_series() { ruby -e 'print RUBY_VERSION[/\d+\.\d+/]'; }

setup_compilers() {
  have cargo || conda_package rust cargo rust || die "Rust is needed: see https://rustup.rs"
  have cargo || PATH=$PATH:$cache/rust/bin
  program cc gcc
  program make make
  # Elsewhere, bindgen says so itself if it finds no libclang.
  debian_packages libc6-dev libclang-dev || true
}

# The specs start a server of their own, so Debian's package is told to create and start none.
setup_postgres() {
  { have initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null; } && return
  local setting=/etc/postgresql-common/createcluster.d/datadog-profiling.conf status=0
  if debian_packages postgresql-common; then
    as_root install -D -m 644 /dev/stdin "$setting" <<<'create_main_cluster = false'
    debian_packages postgresql || status=$?
    as_root rm "$setting"
    ((status)) || return 0
  fi
  die "PostgreSQL is needed, with initdb on the PATH. Install it (on Debian, the package postgresql) and try again."
}

# setup_ruby DEBIAN_PACKAGE...: sets $gems to `debian` or `rubygems`.
setup_ruby() {
  if [[ $(command -v ruby || echo /bin/ruby) =~ ^(/usr)?/bin/ruby$ ]] && debian_packages ruby ruby-dev rake "$@"; then
    gems=debian
    return
  fi

  have ruby || die "Ruby 3.1 or later is needed, and it cannot be installed from here. Install it and try again."
  gems=rubygems
  # A folder of its own, so that plain `require` finds the bundle's versions in every child process too.
  GEM_HOME=$cache/gems-$(ruby -e 'print RUBY_VERSION')
  export GEM_HOME GEM_PATH=$GEM_HOME PATH=$GEM_HOME/bin:$PATH
  bundle check >/dev/null 2>&1 || { say "Installing gems into $GEM_HOME" && bundle install; }
}
