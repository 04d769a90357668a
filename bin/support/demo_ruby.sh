# shellcheck shell=bash disable=SC2154
# Debian 12's Ruby is 3.1, which cannot report waits for the GVL. So there the demo runs on conda-forge's Ruby 3.3, with
# the Rails and Puma that Debian 13 packaged for that version. They are unpacked into the cache, not installed.
# The specs use the same files as their Rails 7.2: see spec/support/rails_stacks.rb.

source bin/support/debian_suite.sh

demo_series=3.3
demo_root=$cache/debian-13-gems
demo_packages=(ruby-railties ruby-activerecord ruby-activejob ruby-sqlite3 ruby-pg ruby-sequel ruby-redis puma)

# Installs that Ruby and its gems, and replaces gems that were unpacked from another list of packages.
setup_demo_ruby() {
  conda_ruby "$demo_series" || return 1
  unpacked "$demo_root" "${demo_packages[@]}" && return
  say "Unpacking Rails and Puma for Ruby $demo_series"
  quietly unpack_gems trixie "$demo_root" "$demo_series" "${demo_packages[@]}"
}

# Makes that Ruby the shell's own, or fails and changes nothing.
use_demo_ruby() {
  setup_demo_ruby || return 1

  GEM_PATH=$(printf '%s:' "$demo_root"/usr/{share,lib/*}/rubygems-integration/*)
  # That nio4r's extension needs a newer glibc. Ruby must load its own OpenSSL before Puma loads the system's.
  export NIO4R_PURE=true RUBYOPT=-ropenssl LD_LIBRARY_PATH=$demo_root
  export GEM_PATH RUBYLIB=$demo_root/usr/lib/ruby/vendor_ruby PATH=$cache/ruby-$demo_series/bin:$PATH
}
