#!/usr/bin/env bash
# Builds the release archive for this machine, and its checksum, into DIR (default: target/archive). Prints its path.
set -euo pipefail

case ${1:-} in
  -h | --help) sed -n '2s/^# //p' "$0" && exit ;;
  -*) echo "usage: scripts/archive.sh [DIR]" >&2 && exit 2 ;;
esac

fail() {
  echo "archive: $1" >&2
  exit 1
}

repository=$(cd "$(dirname "$0")/.." && pwd)
mkdir -p "${1:-$repository/target/archive}"
out=$(cd "${1:-$repository/target/archive}" && pwd)
cd "$repository"

if [ -z "${MUXHIVE_PLUGIN_WASM:-}" ]; then scripts/wasm-target.sh >/dev/null; fi
target=$(rustc -vV | sed -n 's/^host: //p')
options=()
if [[ $target = *-linux-gnu ]]; then
  # A static glibc would still load the system's NSS modules to look up a host's name. musl loads nothing.
  target=${target%gnu}musl
  command -v musl-gcc >/dev/null || fail "a static build needs musl-gcc. Install Debian's musl-tools, or the like."
  export TARGET_CC=musl-gcc
  [ -d "$(rustc --print target-libdir --target "$target")" ] || rustup target add "$target" >&2 ||
    fail "a static build needs Rust's $target target. Install Rust from https://rustup.rs, then run this again."
  options=(--target "$target")
fi

# The expansion of `options` is guarded because macOS's bash 3 treats an empty array as unset.
built=$(cargo build --release --locked --package muxhive ${options[@]+"${options[@]}"} \
  --message-format json-render-diagnostics)
# cargo_field NAME: prints a field of cargo's JSON messages about the muxhive package.
cargo_field() {
  sed -n "/#muxhive@/s/.*\"$1\":\"\([^\"]*\)\".*/\1/p" <<<"$built"
}
muxhive=$(cargo_field executable | grep '/muxhive$')
if [[ $target = *-linux-* ]]; then
  headers=$(readelf --program-headers "$muxhive" "$muxhive-hook")
  [[ $headers != *INTERP* ]] || fail "the binaries are not static. Unset RUSTFLAGS, then run this again."
fi
scripts/pack.sh "$muxhive" "$(cargo_field out_dir)/plugin.wasm" "$target" "$out"
