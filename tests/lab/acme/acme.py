#!/usr/bin/python3
"""The imaginary agent CLI of docs/harness-files.md, whose hooks run `muxhive hook acme`.

Each line is a prompt. `run CMD` runs a command, `ask CMD` first asks for permission, and `fail TEXT` ends the turn with
an error. It prints what its hooks reply.
"""
import json
import os
import subprocess
import sys

REFUSED = 2
PASTE_START, PASTE_END = "\x1b[200~", "\x1b[201~"


def hook(event: str, **fields: object) -> subprocess.CompletedProcess[str]:
    payload = json.dumps({"event": event, "session": "s1", "cwd": os.getcwd(), **fields})
    reply = subprocess.run(["muxhive", "hook", "acme"], input=payload, capture_output=True, text=True)
    if reply.stdout or reply.stderr:
        print(f"{event} exited with {reply.returncode}: {reply.stdout}{reply.stderr}")
    return reply


def call_tool(script: str, asks: bool) -> None:
    call = {"name": "sh", "args": {"script": script}}
    if hook("before_tool", call=call).returncode == REFUSED:
        return
    if asks:
        print("Allow?")
        if not json.loads(hook("confirm", call=call).stdout or "{}").get("approved"):
            return
    hook("after_tool", call=call, status=subprocess.run(script, shell=True).returncode)


def main() -> None:
    hook("start")
    print("acme is ready")
    for line in sys.stdin:
        prompt = line.rstrip("\n").removeprefix(PASTE_START).removesuffix(PASTE_END)
        hook("prompt", text=prompt)
        verb, _, rest = prompt.partition(" ")
        if verb in ("run", "ask"):
            call_tool(rest, asks=verb == "ask")
        hook("done", text=f"did {prompt}", error=rest if verb == "fail" else None)
        print(f"did {prompt}")


if __name__ == "__main__":
    main()
