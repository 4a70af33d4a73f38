#!/bin/sh
# The TPM plugin: installs muxhive if it is missing, and brings it up once tmux has read the rest of its config.
# See docs/tmux.md.

say() {
  tmux set -g @muxhive_message "$(printf '%s' "$1" | tr '\n' ' ' | sed 's/#/##/g')"
  tmux display-message '#{@muxhive_message}'
}

install_and_up() {
  # tmux's own PATH often lacks the folders that muxhive is installed in.
  muxhive=$(tmux show -gqv @muxhive-path)
  muxhive=${muxhive:-$(PATH=$PATH:$HOME/.cargo/bin:$HOME/.local/bin:/opt/homebrew/bin:/usr/local/bin command -v muxhive)}
  # TPM runs this script through the link at the top of the repository.
  folder=$(dirname "$0")
  for installer in "$folder/scripts/installer.sh" "$folder/../scripts/installer.sh"; do
    if [ -z "$muxhive" ] && [ -f "$installer" ]; then
      from=$(tmux show -gqv @muxhive-from)
      # Its report would push the reason why `up` fails out of the status line.
      sh "$installer" ${from:+--from "$from"} >/dev/null || return
      muxhive=$HOME/.local/bin/muxhive
      say "muxhive is installed as $muxhive. Run it once, to give your agents their hooks."
    fi
  done
  "${muxhive:-muxhive}" up
}

{ output=$(install_and_up 2>&1) || say "muxhive is not up: $output"; } </dev/null >/dev/null 2>&1 &
