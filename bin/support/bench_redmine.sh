# shellcheck shell=bash disable=SC2154
# Debian 13's Redmine 6, on Rails 7.2 and the demo's Ruby, for `rake bench`: see benchmarks/workloads/apps/redmine.rb.

source bin/support/demo_ruby.sh

redmine_root=$cache/debian-13-redmine
redmine_packages=(redmine-sqlite redmine puma)

setup_bench_redmine() {
  setup_demo_ruby || return 1
  unpacked "$redmine_root" "${redmine_packages[@]}" && return
  say "Unpacking Redmine for Ruby $demo_series"
  quietly unpack_gems trixie "$redmine_root" "$demo_series" "${redmine_packages[@]}"
}
