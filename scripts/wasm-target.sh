#!/usr/bin/env bash
# wasm-target.sh [TARGET]: makes a WebAssembly target available. The zellij plugin is built for wasm32-wasip1,
# the default, and the replay page for wasm32-unknown-unknown.
#
# The target comes from rustup where that works. Otherwise its standard library is built into a cache
# folder, which is printed and where sidecar/build.rs finds it. That build only reads the toolchain.
set -euo pipefail

target=${1:-wasm32-wasip1}
rustc=${RUSTC:-rustc}

fail() {
  echo "wasm-target: $1" >&2
  echo "The simplest fix: install Rust from https://rustup.rs, then run 'rustup target add $target'." >&2
  exit 1
}

target_installed() {
  compgen -G "$("$rustc" --print sysroot)/lib/rustlib/$target/lib/libstd-*.rlib" >/dev/null
}

command -v "$rustc" >/dev/null || fail "rustc is not on PATH."
if target_installed; then exit 0; fi

# sidecar/build.rs derives the same path, so the two must change together.
sysroot=${XDG_CACHE_HOME:-$HOME/.cache}/muxhive/wasm-sysroot/$("$rustc" -V | tr -cd 'A-Za-z0-9.')
if [ -d "$sysroot/lib/rustlib/$target" ]; then
  echo "$sysroot"
  exit 0
fi

echo "wasm-target: Rust's $target target is missing. 'rustup target add $target' adds it, which is tried now." >&2
if command -v rustup >/dev/null && rustup target add "$target" >&2 && target_installed; then exit 0; fi

echo "wasm-target: rustup cannot supply $target, so its standard library is built here (about a minute)." >&2
source=$("$rustc" --print sysroot)/lib/rustlib/src/rust/library
wasi=/usr/lib/wasm32-wasi
lacks_libc() {
  [ "$target" = wasm32-wasip1 ] && [ ! -e "$wasi/libc.a" ]
}
[ -d "$source" ] || command -v micromamba >/dev/null ||
  fail "that needs the library's source: install your system's rust-src package, or micromamba to fetch it."
! lacks_libc || command -v apt-get >/dev/null ||
  fail "that needs Debian's wasi-libc package, and there is no apt-get to fetch it with."

mkdir -p "$(dirname "$sysroot")"
work=$(mktemp -d "$sysroot.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"

if [ ! -d "$source" ]; then
  version=$("$rustc" -V | cut -d' ' -f2)
  micromamba create -q -y -p "$work/src" -c conda-forge --override-channels --no-deps "rust-src=$version" >&2 ||
    fail "micromamba could not fetch rust-src $version from conda-forge."
  source=$work/src/lib/rustlib/src/rust/library
fi
if lacks_libc; then
  # The system's package lists may be empty or stale. Private lists can be updated without root.
  lists=(-o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work")
  mkdir -p lists/partial
  apt-get download -qq wasi-libc 2>/dev/null ||
    { apt-get "${lists[@]}" update -qq && apt-get "${lists[@]}" download -qq wasi-libc; } >&2 ||
    fail "apt-get could not fetch wasi-libc."
  dpkg-deb -x wasi-libc_*.deb libc
  wasi=$work/libc$wasi
fi

# An empty crate makes cargo build the library. __CARGO_TESTS_ONLY_SRC_ROOT is a cargo internal (checked with
# 1.95.0) that points -Zbuild-std at source outside the toolchain.
mkdir -p stub/src
: >stub/src/lib.rs
cat >stub/Cargo.toml <<'TOML'
[package]
name = "stub"
edition = "2021"
[workspace]
[profile.release]
panic = "abort"
opt-level = "s"
TOML
env -u CARGO_ENCODED_RUSTFLAGS RUSTC_BOOTSTRAP=1 __CARGO_TESTS_ONLY_SRC_ROOT="$source" \
  RUSTFLAGS="-Cembed-bitcode=yes -Zforce-unstable-if-unmarked" \
  CARGO_TARGET_DIR="$work/target" CARGO_BUILD_BUILD_DIR="$work/target" \
  cargo build -q --release --manifest-path stub/Cargo.toml --target "$target" \
  -Zbuild-std=std,panic_abort -Zbuild-std-features= >&2 ||
  fail "the standard library did not build."

lib=sysroot/lib/rustlib/$target/lib
mkdir -p "$lib/self-contained"
rm -f target/"$target"/release/deps/libstub-*
cp target/"$target"/release/deps/*.{rlib,rmeta} "$lib/"
if [ "$target" = wasm32-wasip1 ]; then cp "$wasi"/{libc.a,crt1-command.o,crt1-reactor.o} "$lib/self-contained/"; fi
mkdir -p "$sysroot/lib/rustlib"
[ -d "$sysroot/lib/rustlib/$target" ] || mv "sysroot/lib/rustlib/$target" "$sysroot/lib/rustlib/"
echo "$sysroot"
