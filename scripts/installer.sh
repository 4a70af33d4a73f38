#!/bin/sh
# Installs a release of muxhive, with no compiler. See docs/install.md.
# Everything is in functions, so that a download which is cut short runs nothing.
set -eu

# scripts/release.sh fills this in from Cargo.toml. In a clone it is read from there.
repository=

usage() {
  cat <<'TEXT'
usage: installer.sh [--from SOURCE] [--root DIR]
  --from SOURCE  the path or URL of an archive, or of a release's folder (default: the latest release)
  --root DIR     install into DIR/bin and DIR/share (default: ~/.local)
TEXT
}

fail() {
  printf 'installer: %s\n' "$1" >&2
  exit 1
}

has() {
  command -v "$1" >/dev/null
}

# expanded PATH: prints PATH with HOME in place of a leading ~/, which no shell expands in --root=~/DIR.
expanded() {
  case $1 in
    \~ | \~/*)
      [ -n "${HOME:-}" ] || fail "HOME is not set, so $1 names no folder. Set it, or give whole paths with --root and --from."
      printf '%s' "$HOME${1#\~}"
      ;;
    *) printf '%s' "$1" ;;
  esac
}

# Prints the URL of the latest release's folder.
latest_release() {
  manifest=$(dirname "$0")/../Cargo.toml
  if [ -z "$repository" ] && [ -f "$manifest" ]; then
    repository=$(sed -n 's/^repository = "\(.*\)"$/\1/p' "$manifest")
  fi
  [ -n "$repository" ] ||
    fail "Cargo.toml names no repository to download from. Name an archive with --from, or build with Rust: ./install.sh"
  printf '%s/releases/latest/download' "$repository"
}

# Prints Rust's name for this machine, which ends the name of its archive.
target() {
  machine="$(uname -s) $(uname -m)"
  case $machine in
    "Linux x86_64") echo x86_64-unknown-linux-musl ;;
    "Linux aarch64" | "Linux arm64") echo aarch64-unknown-linux-musl ;;
    "Darwin x86_64") echo x86_64-apple-darwin ;;
    "Darwin arm64") echo aarch64-apple-darwin ;;
    *) fail "there is no archive for $machine. Build muxhive in a clone, with ./install.sh" ;;
  esac
}

# fetch SOURCE FILE: downloads or copies SOURCE to FILE.
fetch() {
  case $1 in
    http://* | https://*)
      if has curl; then
        curl --fail --silent --show-error --location --proto-redir =https --connect-timeout 20 --output "$2" "$1"
      elif has wget; then
        wget -q -T 20 -O "$2" "$1"
      else
        fail "downloading needs curl or wget. Install one, then run this again."
      fi
      ;;
    *) cp -- "$1" "$2" ;;
  esac || fail "cannot get $1, so nothing was installed. Check that it is there, then run this again."
}

# Prints the SHA-256 of standard input.
sha256() {
  if has sha256sum; then sha256sum; else shasum -a 256; fi | cut -d ' ' -f 1
}

# fetch_archive SOURCE: puts the archive in $work/archive, and fails unless it has its published checksum.
fetch_archive() {
  has sha256sum || has shasum || fail "checking the archive needs sha256sum or shasum. Install one, then run this again."
  case $1 in
    *.tar.gz)
      archive=$1
      fetch "$archive.sha256" "$work/sums"
      line=$(head -n 1 "$work/sums")
      ;;
    *)
      [ ! -f "$1" ] || fail "$1 is neither a release's folder nor an archive, whose name ends in .tar.gz."
      target=$(target)
      fetch "$1/SHA256SUMS" "$work/sums"
      line=$(grep -m 1 -e "-$target\.tar\.gz\$" "$work/sums") ||
        fail "$1 has no archive for $target. Build muxhive in a clone, with ./install.sh"
      archive=$1/${line##* }
      ;;
  esac
  fetch "$archive" "$work/archive"
  [ "$(sha256 <"$work/archive")" = "${line%% *}" ] ||
    fail "$archive does not have its published checksum, so nothing was installed. Get both anew, then run this again."
}

# stage FILE: copies a file of the archive to a temporary folder inside the one that it belongs in.
stage() {
  # mv would put the file inside a folder of its name.
  [ ! -d "$root/$1" ] || fail "$root/$1 is a folder, so nothing was installed. Move it away, then run this again."
  folder=$root/${1%/*}/$staging
  printf '%s\n' "$folder" >>"$work/staged"
  if ! { mkdir -p "$folder" && cp "$work/files/$1" "$folder/"; }; then
    fail "cannot write $root/$1, so nothing was installed. Choose another folder with --root."
  fi
}

# Copies every file first and then renames each into its place, so that a full disk changes nothing, and a hook or a
# sidecar never runs half a file. `muxhive` is last, since a running sidecar hands over to it.
install_files() {
  mkdir "$work/files"
  tar -xzf "$work/archive" -C "$work/files" --strip-components 1 || fail "$archive is not an archive of muxhive."
  (cd "$work/files" && find share -type f && ls bin/muxhive-hook && ls bin/muxhive) >"$work/list" ||
    fail "$archive is not an archive of muxhive."
  while IFS= read -r file; do stage "$file"; done <"$work/list"
  for program in muxhive muxhive-hook; do
    version=$("$root/bin/$staging/$program" --version </dev/null) ||
      fail "the $program in $archive does not run on this machine, so nothing was installed. Take the archive for $(target)."
  done
  while IFS= read -r file; do
    mv -f "$root/${file%/*}/$staging/${file##*/}" "$root/$file"
  done <"$work/list"
}

clean_up() {
  sort -u "$work/staged" | while IFS= read -r folder; do rm -rf "$folder" || true; done
  rm -rf "$work"
}

main() {
  from='' root=''
  while [ $# -gt 0 ]; do
    case $1:${2:+given} in
      --from:given) from=$2 && shift ;;
      --root:given) root=$2 && shift ;;
      --from=?*) from=${1#*=} ;;
      --root=?*) root=${1#*=} ;;
      -h:* | --help:*) usage && exit ;;
      *) usage >&2 && exit 2 ;;
    esac
    shift
  done
  [ -n "$from" ] || from=$(latest_release)
  from=$(expanded "$from")
  root=$(expanded "${root:-"~/.local"}")
  case $root in /*) ;; *) root=$PWD/$root ;; esac
  root=${root%/}
  # clean_up reads the folders that it removes one to a line.
  [ "$(printf '%s' "$root" | tr -d '\n')" = "$root" ] || fail "the folder's name has a line break. Choose another with --root."

  work=$(mktemp -d)
  staging=.muxhive-installing-$$
  : >"$work/staged"
  trap clean_up EXIT
  trap 'exit 1' HUP INT TERM
  fetch_archive "${from%/}"
  install_files

  printf '%s is installed as %s.\n' "$version" "$root/bin/muxhive"
  [ "$(command -v muxhive)" = "$root/bin/muxhive" ] || printf 'Put %s first on your PATH.\n' "$root/bin"
  echo "Now run 'muxhive' inside tmux or zellij."
}

main "$@"
