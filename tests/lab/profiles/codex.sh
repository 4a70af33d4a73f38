#!/bin/bash
# codex.sh PORT: makes plain `codex`, run in this directory, talk to the scripted model on 127.0.0.1:PORT.
# Overwrites $HOME/.codex/config.toml, so use a throwaway HOME. No environment variables are needed.
# The first start leaves a daemon: end it with `codex app-server daemon stop`.
set -eu
port=${1:?usage: codex.sh PORT}
mkdir -p "$HOME/.codex/app-server-daemon"
echo '{"updater": {"autoUpdateEnabled": false}}' > "$HOME/.codex/app-server-daemon/settings.json"

# Codex copies itself (400 MB) into $HOME for its daemon, unless it finds a release there.
modules=$(dirname "$(command -v codex)")/..
vendor=$(realpath "$modules"/@openai/codex-*/vendor/*)
package=$HOME/.codex/packages/app-server-daemon
release=$package/releases/$(sed -n 's/.*"version": *"\([^"]*\)".*/\1/p' "$vendor/codex-package.json")-${vendor##*/}
mkdir -p "$release"
ln -sf "$vendor"/* bin/codex "$release"
ln -sfn "$release" "$package/current"

cat > "$HOME/.codex/config.toml" <<TOML
model_provider = "scripted"
approval_policy = "on-request"
sandbox_mode = "read-only"
check_for_update_on_startup = false

[model_providers.scripted]
name = "scripted"
base_url = "http://127.0.0.1:$port/v1"
wire_api = "responses"
experimental_bearer_token = "dummy"

[analytics]
enabled = false

[feedback]
enabled = false

[otel]
metrics_exporter = "none"

[tools.update_plan]
enabled = true # off by default; DO[todo] needs it

[features]
daemon_updates = false
in_app_updates = false
plugins = false

[projects."$PWD"]
trust_level = "trusted"
TOML

mkdir -p "$HOME/.codex/rules"
echo 'prefix_rule(pattern = ["mark"], decision = "allow")' > "$HOME/.codex/rules/lab.rules"
