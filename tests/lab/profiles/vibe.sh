#!/bin/sh
# vibe.sh PORT: makes plain `vibe` start at its prompt and talk to the scripted model on 127.0.0.1:PORT.
# Overwrites $HOME/.vibe/config.toml, so use a throwaway HOME. No environment variables are needed.
set -eu
port=${1:?usage: vibe.sh PORT}
mkdir -p "$HOME/.vibe"
cat >"$HOME/.vibe/config.toml" <<TOML
active_model = "scripted"
enable_update_checks = false
enable_telemetry = false

[tools.bash]
allowlist = ["mark", "await-file"]

[[providers]]
name = "scripted"
api_base = "http://127.0.0.1:$port/v1"

[[models]]
name = "scripted"
alias = "scripted"
provider = "scripted"
TOML
