#!/usr/bin/env bash
# release.sh DIR: adds to the archives in DIR the rest of a release: SHA256SUMS, installer.sh and the Homebrew formula,
# muxhive.rb. The repository and the version are those of Cargo.toml.
set -euo pipefail

[ $# = 1 ] || { echo "usage: scripts/release.sh DIR" >&2 && exit 2; }
root=$(cd "$(dirname "$0")/.." && pwd)

fail() {
  echo "release: $1" >&2
  exit 1
}

# setting FILE KEY: prints a string of a manifest.
setting() {
  sed -n "s/^$2 = \"\(.*\)\"\$/\1/p" "$root/$1"
}

repository=$(setting Cargo.toml repository)
version=$(setting Cargo.toml version)
[[ $repository =~ ^https?://[A-Za-z0-9._:/-]*[A-Za-z0-9_]$ ]] ||
  fail "set 'repository' in Cargo.toml to the project's address, as https://github.com/OWNER/NAME."

cd "$1"
compgen -G "muxhive-$version-*.tar.gz" >/dev/null || fail "$1 has no archive of $version. scripts/archive.sh builds one."
for archive in "muxhive-$version"-*.tar.gz; do cat "$archive.sha256"; done >SHA256SUMS
shasum -a 256 --check SHA256SUMS >&2 || fail "an archive is damaged. Build it again."

sed "s|^repository=\$|repository=$repository|" "$root/scripts/installer.sh" >installer.sh
chmod +x installer.sh

# downloads SYSTEM TARGET_END: prints the formula's block for the archives of one system, if there are any.
downloads() {
  grep -q -e "-$2\.tar\.gz\$" SHA256SUMS || return 0
  printf '\n  on_%s do\n' "$1"
  grep -e "-$2\.tar\.gz\$" SHA256SUMS | while read -r sum archive; do
    if [[ $archive = *-aarch64-* ]]; then processor=arm; else processor=intel; fi
    printf '    on_%s do\n      url "%s"\n      sha256 "%s"\n    end\n' \
      "$processor" "$repository/releases/download/v$version/$archive" "$sum"
  done
  echo "  end"
}

cat >muxhive.rb <<RUBY
class Muxhive < Formula
  desc "$(setting sidecar/Cargo.toml description)"
  homepage "$repository"
  version "$version"
  license "$(setting Cargo.toml license)"
$(downloads macos apple-darwin && downloads linux unknown-linux-musl)

  def install
    prefix.install "bin", "share"
  end

  def caveats
    "Run 'muxhive' inside tmux or zellij. After an upgrade, run 'muxhive up' there."
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/muxhive-hook --version")
    system bin/"muxhive", "demo", "--json"
  end
end
RUBY
