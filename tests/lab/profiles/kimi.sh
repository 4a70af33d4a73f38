#!/bin/sh
# eval "$(kimi.sh PORT)": makes plain `kimi`, run in this directory, start at its prompt and talk to the scripted
# model on 127.0.0.1:PORT. Overwrites files in $HOME: use a throwaway one. Needs Node 22.19 or later.
set -eu
port=${1:?usage: kimi.sh PORT}
# A trusted folder is a file named after the folder's last part and a hash of its whole path.
here=$(pwd -P)
slug=$(printf %s "${here##*/}" | tr '[:upper:]' '[:lower:]' | tr -cs 'a-z0-9._-' - | cut -c1-40)
hash=$(printf %s "$here" | sha256sum | cut -c1-12)
mkdir -p "$HOME/.kimi-code/workspace-trust"
printf '{ "root": "%s", "trustedAt": 1 }\n' "$here" > "$HOME/.kimi-code/workspace-trust/wd_${slug}_$hash"
# Kimi Code does not apply the permission rules in its config. In this mode it asks only about risky commands.
echo 'default_permission_mode = "yolo"' > "$HOME/.kimi-code/config.toml"
echo "export KIMI_MODEL_NAME=scripted KIMI_MODEL_API_KEY=dummy KIMI_MODEL_PROVIDER_TYPE=anthropic"
echo "export KIMI_MODEL_BASE_URL=http://127.0.0.1:$port"
echo "export KIMI_CODE_NO_AUTO_UPDATE=1 KIMI_DISABLE_TELEMETRY=1"
