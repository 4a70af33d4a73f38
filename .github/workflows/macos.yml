# Runs the fast tests and a journey in tmux on macOS. The other live journeys need Linux's bubblewrap.
name: macos

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: macos-15
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Install Rust and tmux
        run: |
          rustup toolchain install 1.95 --profile minimal --target wasm32-wasip1
          rustup default 1.95
          brew install tmux
      - name: Run the journey in tmux
        id: journey
        run: cargo test --locked --test cli -- --ignored 'tmux::'
      - name: Run the fast tests, from the bash 3 of macOS
        if: ${{ !cancelled() && steps.journey.outcome != 'skipped' }}
        run: /bin/bash tests/run --fast
