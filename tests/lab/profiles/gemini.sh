#!/bin/sh
# eval "$(gemini.sh PORT)": makes plain `gemini`, run in this directory, start at its prompt
# and talk to the scripted model on 127.0.0.1:PORT. Overwrites files in $HOME: use a throwaway one.
set -eu
port=${1:?usage: gemini.sh PORT}
mkdir -p "$HOME/.gemini/policies"
cat > "$HOME/.gemini/settings.json" <<JSON
{
  "general": { "enableAutoUpdate": false, "enableAutoUpdateNotification": false },
  "privacy": { "usageStatisticsEnabled": false },
  "telemetry": { "enabled": false },
  "security": { "auth": { "selectedType": "gemini-api-key" } },
  "model": { "disableLoopDetection": true },
  "tools": { "useRipgrep": false }
}
JSON
cat > "$HOME/.gemini/policies/lab.toml" <<TOML
[[rule]]
toolName = "run_shell_command"
commandPrefix = ["await-file", "mark"]
decision = "allow"
priority = 100
TOML
printf '{ "%s": "TRUST_FOLDER" }\n' "$PWD" > "$HOME/.gemini/trustedFolders.json"
echo "export GEMINI_API_KEY=dummy"
echo "export GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:$port"
