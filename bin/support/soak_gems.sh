# shellcheck shell=bash disable=SC2154
# Puma 8, Rack 3.2, Sidekiq 8 and the sqlite3 that Rails 8 needs, from Debian sid, for `rake soak`. They are laid over
# the demo's gems, on its Ruby: see spec/support/rails_stacks.rb. With RubyGems, the bundle has them.

source bin/support/demo_ruby.sh

soak_root=$cache/debian-sid-gems
soak_packages=(puma ruby-rack ruby-sidekiq ruby-sqlite3)

setup_soak_gems() {
  setup_demo_ruby || return 1
  unpacked "$soak_root" "${soak_packages[@]}" && unpacked "$soak_root/json" ruby-json && return
  say "Unpacking Puma and Sidekiq for Ruby $demo_series"
  quietly unpack_gems sid "$soak_root" "$demo_series" "${soak_packages[@]}" || return
  # Sidekiq needs a newer JSON than that Ruby's own. It joins the other gems, where RubyGems finds its extension.
  quietly unpack_from_debian sid "$soak_root/json" '^ruby-json$' ruby-json && cp -R "$soak_root/json/usr" "$soak_root"
}
