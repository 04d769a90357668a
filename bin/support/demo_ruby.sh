# shellcheck shell=bash disable=SC2154
# Debian 12's Ruby is 3.1, which cannot report waits for the GVL. So there the demo runs on conda-forge's Ruby 3.3, with
# the Rails and Puma that Debian 13 packaged for that version. They are unpacked into the cache, not installed.
# The specs use the same files as their Rails 7.2: see spec/support/rails_stacks.rb.

demo_series=3.3
demo_root=$cache/debian-13-gems
demo_packages=(ruby-railties ruby-activerecord ruby-activejob ruby-sqlite3 ruby-pg ruby-sequel ruby-redis puma)

# Unpacks these packages and the gems they depend on, from the system's mirror, without touching the system's apt state.
unpack_from_debian_13() (
  work=$(mktemp -d "$cache/unpack.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work" && mkdir -p lists/partial apt-cache || exit
  # shellcheck disable=SC2016
  apt-get indextargets --format 'deb $(REPO_URI) trixie main' 'Codename: bookworm' 'Origin: Debian' | sort -u >sources.list
  apt=(-o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=/dev/null -o Dir::State::status=/dev/null
    -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/apt-cache" -o "APT::Sandbox::User=$(id -un)")
  apt-get "${apt[@]}" update || exit

  # Ruby has its own RubyGems and JSON.
  mapfile -t packages < <(apt-get "${apt[@]}" --simulate --no-install-recommends install "$@" |
    awk '$1 == "Inst" && $2 ~ /^(ruby-|puma$)/ && $2 !~ /^ruby-(rubygems|json)$/ { print $2 }')
  ((${#packages[@]})) && apt-get "${apt[@]}" download "${packages[@]}" || exit
  for package in ./*.deb; do dpkg --extract "$package" root || exit; done

  # Debian has other names than conda-forge for Ruby's library and for the platform.
  ruby=$cache/ruby-$demo_series
  ln -s "$ruby/lib/libruby.so" "root/libruby-$demo_series.so.$demo_series"
  for folder in root/usr/lib/*/rubygems-integration/*/extensions/*; do
    ln -s "${folder##*/}" "${folder%/*}/$("$ruby/bin/ruby" -e 'print Gem::Platform.local')"
  done
  echo "$*" >root/packages
  [[ ! -e $demo_root ]] || mv "$demo_root" outdated || exit
  mv root "$demo_root"
)

# Installs that Ruby and its gems, and replaces gems that were unpacked from another list of packages.
setup_demo_ruby() {
  conda_ruby "$demo_series" || return 1
  [[ $(cat "$demo_root/packages" 2>/dev/null) == "${demo_packages[*]}" ]] && return
  say "Unpacking Rails and Puma for Ruby $demo_series"
  quietly unpack_from_debian_13 "${demo_packages[@]}"
}

# Makes that Ruby the shell's own, or fails and changes nothing.
use_demo_ruby() {
  setup_demo_ruby || return 1

  GEM_PATH=$(printf '%s:' "$demo_root"/usr/{share,lib/*}/rubygems-integration/*)
  # That nio4r's extension needs a newer glibc. Ruby must load its own OpenSSL before Puma loads the system's.
  export NIO4R_PURE=true RUBYOPT=-ropenssl LD_LIBRARY_PATH=$demo_root
  export GEM_PATH RUBYLIB=$demo_root/usr/lib/ruby/vendor_ruby PATH=$cache/ruby-$demo_series/bin:$PATH
}
