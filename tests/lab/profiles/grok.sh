#!/bin/sh
# grok.sh PORT: makes plain `grok` start at its prompt and talk to the scripted model on 127.0.0.1:PORT.
# Overwrites ~/.grok/config.toml, so use it with a throwaway HOME only.
set -eu
port=${1:?usage: grok.sh PORT}
mkdir -p "$HOME/.grok"
cat > "$HOME/.grok/config.toml" <<TOML
[cli]
auto_update = false

# The request for a turn's summary offers tools, so the scripted model would take it for a prompt.
[features]
turn_summary = false

# Only "*" allows a subagent.
[permission]
allow = ["*"]
ask = ["Bash(touch *)"]

[models]
default = "scripted"

[model.scripted]
model = "scripted"
base_url = "http://127.0.0.1:$port/v1"
api_key = "dummy"
TOML
