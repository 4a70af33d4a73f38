#!/bin/sh
# eval "$(opencode.sh PORT)": makes plain `opencode` start at its prompt and talk to the
# scripted model on 127.0.0.1:PORT. Overwrites files in $HOME: use a throwaway one.
set -eu
port=${1:?usage: opencode.sh PORT}
config="$HOME/.config/opencode"
# OpenCode installs its plugin SDK from npm into every config directory whose lock file does not list it.
mkdir -p "$config/node_modules"
echo '{ "packages": { "": { "dependencies": { "@opencode-ai/plugin": "*" } } } }' > "$config/package-lock.json"
cat > "$config/opencode.json" <<JSON
{
  "\$schema": "https://opencode.ai/config.json",
  "autoupdate": false,
  "share": "disabled",
  "model": "scripted/model",
  "enabled_providers": ["scripted"],
  "provider": {
    "scripted": {
      "npm": "@ai-sdk/openai-compatible",
      "name": "Scripted",
      "options": { "baseURL": "http://127.0.0.1:$port/v1", "apiKey": "dummy" },
      "models": { "model": { "name": "Model", "limit": { "context": 200000, "output": 8000 } } }
    }
  },
  "permission": {
    "bash": { "*": "ask", "await-file *": "allow", "mark *": "allow", "muxhive *": "allow" },
    "doom_loop": "allow"
  }
}
JSON
echo "export OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_DISABLE_LSP_DOWNLOAD=1 OPENCODE_DISABLE_DEFAULT_PLUGINS=1"
