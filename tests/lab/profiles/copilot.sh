#!/bin/sh
# eval "$(copilot.sh PORT)": makes plain `copilot`, run in this directory, start at its prompt and talk to the scripted
# model on 127.0.0.1:PORT. Overwrites files in $HOME: use a throwaway one.
set -eu
port=${1:?usage: copilot.sh PORT}
config="$HOME/.copilot"
mkdir -p "$config"
printf '{ "trustedFolders": ["%s"] }\n' "$(pwd -P)" > "$config/config.json"
# Even over plain HTTP every turn fails unless a root certificate can be found, and the sandbox has no /etc/ssl.
node -p 'require("tls").rootCertificates[0]' > "$config/root.pem"
echo "export SSL_CERT_FILE='$config/root.pem'"
echo "export COPILOT_OFFLINE=true COPILOT_MODEL=scripted"
echo "export COPILOT_PROVIDER_BASE_URL=http://127.0.0.1:$port/v1"
