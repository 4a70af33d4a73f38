#!/usr/bin/env bash
# Builds and installs muxhive, then brings it up in the tmux or zellij that this runs in.
# Arguments go to `cargo install`: `--root DIR` installs into DIR/bin instead of cargo's own folder.
# scripts/installer.sh installs a release instead, with no compiler.
set -euo pipefail

repository=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

fail() {
  echo "install: $1" >&2
  exit 1
}

root=${CARGO_INSTALL_ROOT:-${CARGO_HOME:-$HOME/.cargo}}
options=()
while [ $# -gt 0 ]; do
  case $1 in
    --root) root=${2:?--root needs a folder} && shift ;;
    --root=*) root=${1#*=} ;;
    -h | --help) sed -n '2,4s/^# //p' "${BASH_SOURCE[0]}" && exit 0 ;;
    *) options+=("$1") ;;
  esac
  shift
done
# No shell expands the ~ in --root=~/DIR.
case $root in \~ | \~/*) root=$HOME${root#\~} ;; esac

instead="Or install a release, with scripts/installer.sh."
command -v cargo >/dev/null || fail "cargo is not on PATH. Install Rust from https://rustup.rs. $instead"
command -v "${CC:-cc}" >/dev/null || fail "there is no C compiler. Install gcc or clang. $instead"
# cargo itself would find a missing target only near its end: it starts first what most crates wait for.
if [ -z "${MUXHIVE_PLUGIN_WASM:-}" ]; then "$repository/scripts/wasm-target.sh" >/dev/null; fi
# The expansion of `options` is guarded because macOS's bash 3 treats an empty array as unset.
cargo install --locked --force --path "$repository/sidecar" --root "$root" ${options[@]+"${options[@]}"}

muxhive=$root/bin/muxhive
if ! [ "$(command -v muxhive)" -ef "$muxhive" ]; then
  echo "muxhive is installed as $muxhive: put $root/bin first on your PATH."
fi
if [ -n "${TMUX:-}${ZELLIJ_SESSION_NAME:-}" ]; then
  # At a terminal, plain `muxhive` starts the guided first run, which asks before it changes anything.
  if [ -t 0 ] && [ -t 1 ]; then exec "$muxhive"; else exec "$muxhive" up; fi
fi
echo "Now run 'muxhive' inside tmux or zellij."
