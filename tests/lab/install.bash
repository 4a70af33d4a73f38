# shellcheck shell=bash
# Functions that the scripts which install test tools and linters share.

fail() {
  echo "${0##*/}: $1" >&2
  exit 1
}

# retry CMD...: runs a command that downloads, up to three times.
retry() {
  # The sleeps are fixed, since only another try can tell whether a registry is back.
  "$@" || { sleep 5 && "$@"; } || { sleep 30 && "$@"; }
}

# system_packages PROGRAM=PACKAGE...: installs the Debian package of each program or file that is missing.
system_packages() {
  local missing=() pair apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300)
  for pair in "$@"; do
    command -v "${pair%=*}" >/dev/null || [[ $pair = /* && -e ${pair%=*} ]] || missing+=("${pair#*=}")
  done
  if [ ${#missing[@]} = 0 ]; then return; fi
  command -v apt-get >/dev/null || fail "install these with your package manager, then try again: ${missing[*]}"
  if [ "$(id -u)" != 0 ]; then apt=(sudo "${apt[@]}"); fi
  echo "Installing ${missing[*]}."
  retry "${apt[@]}" update
  retry "${apt[@]}" install -y --no-install-recommends "${missing[@]}" >/dev/null
}

# build_zellij VERSION FOLDER: builds a release of zellij into FOLDER/bin, unless it is there.
build_zellij() {
  if [ "$("$2/bin/zellij" --version 2>/dev/null)" = "zellij $1" ]; then return; fi
  echo "Building zellij $1 into $2. That takes about 20 minutes on two cores, once."
  # The build folder is kept until the build succeeds, so that an interrupted build can resume.
  CARGO_PROFILE_RELEASE_LTO=off CARGO_PROFILE_RELEASE_OPT_LEVEL=1 CARGO_PROFILE_RELEASE_CODEGEN_UNITS=64 \
    retry cargo install --quiet --locked --force "zellij@$1" --root "$2" --target-dir "$2-build"
  rm -rf "$2-build"
}

# lab_clis: prints the id of each agent CLI that has a lab profile, one to a line.
lab_clis() {
  basename --suffix=.toml "$(dirname "${BASH_SOURCE[0]}")"/profiles/*.toml
}

# require_clis ID...: exits unless each of these agent CLIs has a lab profile.
require_clis() {
  local id known
  known=$(lab_clis)
  for id in "$@"; do
    grep -qxF -- "$id" <<<"$known" || fail "the lab has no CLI '$id'. It has: ${known//$'\n'/ }"
  done
}

# install_setting ID KEY: prints a key of [install] in an agent CLI's lab profile, or nothing.
install_setting() {
  /usr/bin/python3 -c 'import sys, tomllib; print(tomllib.load(sys.stdin.buffer)["install"].get(sys.argv[1], ""))' \
    "$2" <"$(dirname "${BASH_SOURCE[0]}")/profiles/$1.toml"
}
