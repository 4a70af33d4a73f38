# Builds the archive for Linux and macOS. For a tag, it also drafts a release that holds them, their checksums, the
# installer and the Homebrew formula. See docs/install.md.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  archive:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --target wasm32-wasip1
          rustup default 1.95
      - name: Install musl
        if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install -y musl-tools
      - name: Build the archive, install it, and run it
        run: |
          archive=$(scripts/archive.sh archive)
          scripts/installer.sh --from "$archive" --root "$RUNNER_TEMP"
          "$RUNNER_TEMP/bin/muxhive" demo --json
      - name: Build the replay page
        if: runner.os == 'Linux' && runner.arch == 'X64'
        run: scripts/replay-page archive/replay.html
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: archive/
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: archive
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that Cargo.toml has this repository and this version
        run: |
          for line in "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" "version = \"${GITHUB_REF_NAME#v}\""; do
            grep -qxF "$line" Cargo.toml || { echo "Cargo.toml must have: $line" >&2 && exit 1; }
          done
      - uses: actions/download-artifact@v4
        with:
          path: archive
          merge-multiple: true
      - name: Add the checksums, the installer and the formula
        run: scripts/release.sh archive
      - name: Draft the release
        run: gh release create "$GITHUB_REF_NAME" archive/* --draft --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
