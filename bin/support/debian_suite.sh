# shellcheck shell=bash disable=SC2154
# Unpacks packages of another suite or architecture of Debian into the cache, from the system's mirror. Nothing is
# installed, and the system's apt state is not touched.

# unpack_from_debian SUITE[:ARCHITECTURE] FOLDER PATTERN PACKAGE...
# Of these packages and all that they depend on, it takes those whose names match the Perl-style pattern.
unpack_from_debian() (
  suite=${1%:*} folder=$2 pattern=$3
  [[ $1 == *:* ]] && architecture=${1#*:} || architecture=$(dpkg --print-architecture)
  shift 3
  work=$(mktemp -d "$cache/unpack.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work" && mkdir -p lists/partial apt-cache || exit
  apt-get indextargets --format "deb \$(REPO_URI) $suite main" 'Codename: bookworm' 'Origin: Debian' | sort -u >sources.list
  apt=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::State::status=/dev/null
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/apt-cache" -o "APT::Sandbox::User=$(id -un)"
    -o "APT::Architecture=$architecture" -o "APT::Architectures=$architecture")
  apt-get "${apt[@]}" update || exit

  mapfile -t packages < <(apt-get "${apt[@]}" --simulate --no-install-recommends install "$@" |
    awk '$1 == "Inst" { print $2 }' | grep -P "$pattern")
  ((${#packages[@]})) && apt-get "${apt[@]}" download "${packages[@]}" || exit
  for package in ./*.deb; do dpkg --extract "$package" root || exit; done

  echo "$*" >root/packages
  [[ ! -e $folder ]] || mv "$folder" outdated || exit
  mv root "$folder"
)

# unpacked FOLDER PACKAGE...: whether the folder was unpacked from this list.
unpacked() { [[ $(cat "$1/packages" 2>/dev/null) == "${*:2}" ]]; }

# unpack_gems SUITE FOLDER RUBY_SERIES PACKAGE...: gems for conda-forge's Ruby of the version that the suite has.
unpack_gems() {
  local folder=$2 series=$3 extensions
  # Ruby has its own RubyGems and JSON.
  unpack_from_debian "$1" "$folder" '^(ruby-(?!(rubygems|json)$)|libjs-|(puma|redmine)$)' "${@:4}" || return

  # Debian has other names than conda-forge for Ruby's library and for the platform.
  ln -s "$cache/ruby-$series/lib/libruby.so" "$folder/libruby-$series.so.$series"
  for extensions in "$folder"/usr/lib/*/rubygems-integration/*/extensions/*; do
    ln -s "${extensions##*/}" "${extensions%/*}/$("$cache/ruby-$series/bin/ruby" -e 'print Gem::Platform.local')"
  done
}
