#!/bin/sh
# eval "$(qwen.sh PORT)": makes plain `qwen`, run in this directory, start at its prompt and talk to the scripted
# model on 127.0.0.1:PORT. Overwrites files in $HOME: use a throwaway one. Needs Node 22 or later.
set -eu
port=${1:?usage: qwen.sh PORT}
mkdir -p "$HOME/.qwen"
# Memory upkeep and suggestions are extra model calls, which would show in the request log as prompts.
cat > "$HOME/.qwen/settings.json" <<JSON
{
  "\$version": 4,
  "general": { "enableAutoUpdate": false },
  "privacy": { "usageStatisticsEnabled": false },
  "security": { "auth": { "selectedType": "gemini" }, "folderTrust": { "enabled": true } },
  "model": { "name": "scripted" },
  "modelProviders": {
    "gemini": [{ "id": "scripted", "envKey": "SCRIPTED_KEY", "baseUrl": "http://127.0.0.1:$port" }]
  },
  "tools": { "approvalMode": "default", "useRipgrep": false, "todoWrite": { "enabled": true } },
  "permissions": { "allow": ["Bash(await-file *)", "Bash(mark *)", "Bash(muxhive *)", "Agent"] },
  "memory": { "enableManagedAutoMemory": false },
  "ui": { "enableFollowupSuggestions": false }
}
JSON
printf '{ "%s": "TRUST_FOLDER" }\n' "$PWD" > "$HOME/.qwen/trustedFolders.json"
echo "export SCRIPTED_KEY=dummy"
