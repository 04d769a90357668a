# shellcheck shell=bash disable=SC2154
# What it takes to build for other platforms than this one, and to run on them. It all goes into the cache, on an
# x86-64 Debian 12 with micromamba. rakelib/support/cross.rb and spec/soak/platforms/ say how it is used.

source bin/support/debian_suite.sh

# conda-forge has the standard libraries of other targets for this Rust.
cross_rust=1.94.0

# cross_tools NAME=VERSION...: fails if some are missing and cannot be installed.
cross_tools() {
  local tool missing=() verb=create
  for tool; do compgen -G "$cache/cross/conda-meta/${tool/=/-}*.json" >/dev/null || missing+=("$tool"); done
  ((${#missing[@]})) || return 0
  have micromamba || return 1
  say "Installing ${missing[*]} from conda-forge"
  [[ ! -d $cache/cross/conda-meta ]] || verb=install
  quietly micromamba "$verb" -y -p "$cache/cross" -c conda-forge "$@"
}

# For `rake cargo:macos` and the precompiled gem for x86-64.
setup_cross() { cross_tools rust=$cross_rust rust-std-aarch64-apple-darwin=$cross_rust sysroot_linux-64=2.28; }

# For the precompiled gem for aarch64.
setup_cross_aarch64() {
  setup_cross &&
    cross_tools rust-std-aarch64-unknown-linux-gnu=$cross_rust gcc_impl_linux-aarch64=14 sysroot_linux-aarch64=2.28
}

# apt_from deb|deb-src SUITE ARGUMENT...: apt-get for arm64 with only that source, in the working folder.
apt_from() {
  mkdir -p lists/partial
  apt-get indextargets --format "$1 \$(REPO_URI) $2 main" 'Codename: bookworm' 'Origin: Debian' | sort -u >sources.list
  local apt=(-o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null -o "Dir::Cache=$PWD"
    -o "Dir::State::Lists=$PWD/lists" -o Dir::State::status=/dev/null -o "APT::Sandbox::User=$(id -un)"
    -o APT::Architecture=arm64 -o APT::Architectures=arm64)
  apt-get "${apt[@]}" update && apt-get "${apt[@]}" "${@:3}"
}

# in_scratch COMMAND...
in_scratch() (
  work=$(mktemp -d "$cache/scratch.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work" && "$@"
)

# arm_system SUITE RUBY_SERIES [FOLDER]: the files of a machine that has that Ruby and no compiler.
arm_system() {
  local folder=${3:-$cache/aarch64/ruby-$2} packages=("ruby$2" "ruby$2-dev" busybox-static dash)
  unpacked "$folder" "${packages[@]}" && return
  say "Unpacking $1 for aarch64"
  quietly unpack_from_debian "$1:arm64" "$folder" '^(?!perl|libperl|fonts-|libjs-|(lib|linux).*-dev)' "${packages[@]}"
}

# experimental_arm_system RUBY_SERIES: that suite is laid over sid, whose Ruby needs the same libraries.
experimental_arm_system() {
  arm_system sid 3.3 "$PWD/root" && apt_from deb experimental download "ruby$1" "ruby$1-dev" "libruby$1" || return
  local package
  for package in ./*.deb; do dpkg --extract "$package" root || return; done
  mv root "$cache/aarch64/ruby-$1"
}

arm_kernel() {
  unpacked "$cache/aarch64/kernel" linux-image-cloud-arm64 && return
  say "Unpacking Linux for aarch64"
  quietly unpack_from_debian bookworm:arm64 "$cache/aarch64/kernel" '^linux-image-\d' linux-image-cloud-arm64
}

# compile_ruby FOLDER CONFIGURE_ARGUMENT...: Debian 13's Ruby 3.3, with the few extensions that the specs use.
compile_ruby() {
  local extensions=(continuation digest digest/sha2 etc fcntl io/console io/wait json 'json/*' monitor objspace pathname
    socket stringio strscan)
  apt_from deb-src trixie source --download-only ruby3.3 && tar -xf ruby3.3_*.orig.tar.*z --strip-components 1 || return
  : >gems/bundled_gems
  ./configure --prefix="$1" --disable-install-doc --disable-yjit --disable-rjit optflags=-O1 debugflags=-g0 \
    --with-ext="$(IFS=, && echo "${extensions[*]}")" "${@:2}" &&
    make -j "$(nproc)" && make install DESTDIR="$PWD/stage" && mv "stage$1" "$1"
}

# own_ruby NAME CONFIGURE_ARGUMENT...
own_ruby() {
  [[ -x $cache/ruby-$1/bin/ruby ]] && return
  say "Compiling a $1 Ruby"
  quietly in_scratch compile_ruby "$cache/ruby-$1" "${@:2}"
}

# For spec/soak/platforms/, which skips a platform that this could not set up.
setup_platforms() {
  setup_cross_aarch64 && cross_tools rust-src=$cross_rust && debian_packages qemu-system-arm cpio musl-tools || return
  mkdir -p "$cache/aarch64"
  arm_kernel && arm_system bookworm 3.1 && arm_system trixie 3.3 || return
  # Packages come and go in that suite.
  [[ -d $cache/aarch64/ruby-3.4 ]] || quietly in_scratch experimental_arm_system 3.4 || true
  own_ruby static --disable-shared && own_ruby musl --enable-shared --build=x86_64-linux-musl CC=musl-gcc
}
