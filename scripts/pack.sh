#!/usr/bin/env bash
# pack.sh MUXHIVE PLUGIN TARGET DIR: packs a built muxhive, the muxhive-hook beside it, the zellij plugin and the
# manual into DIR/muxhive-VERSION-TARGET.tar.gz, with a checksum beside it. Prints the archive's path.
set -euo pipefail

[ $# = 4 ] || { echo "usage: scripts/pack.sh MUXHIVE PLUGIN TARGET DIR" >&2 && exit 2; }
repository=$(dirname "$0")/..
mkdir -p "$4"
out=$(cd "$4" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

share=$work/root/share
mkdir -p "$work/root/bin" "$share"/{muxhive,man/man1,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
install -m 755 "$1" "$1-hook" "$work/root/bin/"
muxhive=$work/root/bin/muxhive
cp "$2" "$share/muxhive/muxhive.wasm"
cp -RL "$repository"/{layouts,tmux-scripts,docs,README.md,CHANGELOG.md,LICENSE} "$share/muxhive/"
"$muxhive" man >"$share/man/man1/muxhive.1"
"$muxhive" completions bash >"$share/bash-completion/completions/muxhive"
"$muxhive" completions zsh >"$share/zsh/site-functions/_muxhive"
"$muxhive" completions fish >"$share/fish/vendor_completions.d/muxhive.fish"

name=$("$muxhive" --version | tr ' ' -)-$3
mv "$work/root" "$work/$name"
# Without COPYFILE_DISABLE, macOS's tar adds a hidden file for each extended attribute.
COPYFILE_DISABLE=1 tar -czf "$out/$name.tar.gz" -C "$work" "$name"
cd "$out"
shasum -a 256 "$name.tar.gz" >"$name.tar.gz.sha256"
echo "$out/$name.tar.gz"
