#!/bin/sh
# eval "$(cline.sh PORT)": makes plain `cline` start at its prompt and talk to the
# scripted model on 127.0.0.1:PORT. Runs `cline auth`, which writes under $HOME/.cline: use a throwaway HOME.
# The first start leaves a daemon: end it with `cline hub stop`.
set -eu
port=${1:?usage: cline.sh PORT}
CLINE_NO_AUTO_UPDATE=1 cline auth -p openai-compatible -k dummy -m scripted -b "http://127.0.0.1:$port/v1" >&2
# The second variable keeps an advertisement from covering the prompt.
echo "export CLINE_NO_AUTO_UPDATE=1 CLINE_DISABLE_CLINE_PASS_NOTICE=1 CLINE_TELEMETRY_DISABLED=1"
