"""The script language: a prompt tells the model what to do, so no key and no network are needed.

    DO[run CMD]    call the shell tool          DO[read PATH]   call the file-read tool
    DO[write PATH] call the file-write tool     DO[fetch URL]   call the web tool
    DO[todo]       update the plan (1 of 3)     DO[ask]         ask the person a question
    DO[subagent CMD] have a subagent run CMD    DO[wait SECS]   think that long before the next step
    DO[await PATH] think until PATH exists      DO[recite PATH] end the turn with that file's text
    DO[say TEXT]   end the turn with TEXT       DO[fail STATUS] answer with that HTTP error
    DO[tokens N]   report N input tokens used   DO[loop N CMD]  the same shell call N times
    DO[include PATH] the steps in that file     DO[delegate PATH] have a subagent do the steps in that file
    DO[mcp TOOL JSON] call a tool of the MCP server named muxhive
    DO[call TOOL JSON] call any tool, by the name that the CLI gives it. JSON may be the path of a file that holds it
    DO[open CMD]   leave CMD open in a terminal DO[type LINE]   type a line into that terminal (both Codex only)
    DO[backoff SECS] have the next DO[fail] ask the CLI to wait that long before it tries again
    DO[schedule TEXT] have the CLI submit TEXT at the next full minute (Claude Code only)
    DO[together A, B] run these commands as one batch of calls, as the last step (Gemini CLI only)
    DO[background CMD] start CMD as a background task (Codex, Gemini CLI, or by [tools]; see tools.py)

A prompt with no DO[...] is answered with "ok". colleague.py handles the prompt that announces mail.
plan.py gives the account a usage limit.
"""
import json
import re
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]

TOOLS = {"run", "read", "write", "fetch", "todo", "ask", "subagent", "mcp", "call", "open", "type", "schedule",
         "background", "together"}
STEP = re.compile(r"DO\[(\w+) ?([^\]]*)\]")


@dataclass
class Reply:
    """What the model answers one request with, and how long it waits first."""

    kind: str = "say"  # "say", "fail" or a member of TOOLS
    arg: str = "ok"
    wait: float = 0.0
    awaited: Path | None = None
    input_tokens: int = 1200
    retry_after: int | None = None

    def think(self) -> None:
        """Blocks for the time that DO[wait] asked for, and until the file of DO[await] exists."""
        time.sleep(self.wait)
        while self.awaited and not self.awaited.exists():
            time.sleep(0.02)

    def mcp_call(self) -> tuple[str, Json]:
        """Returns the tool and the arguments of a DO[mcp] or DO[call] step."""
        tool, _, arguments = self.arg.partition(" ")
        if arguments.startswith("/"):
            arguments = Path(arguments).read_text()
        return tool, json.loads(arguments or "{}")

    def subagent_prompt(self) -> str:
        if self.arg.startswith("/"):
            return Path(self.arg).read_text()
        return f"DO[run {self.arg or 'echo sub'}] DO[say subagent done]"


def steps(prompt: str) -> list[tuple[str, str]]:
    """Returns the kind and the argument of each step of a prompt, with loops and included files expanded."""
    found: list[tuple[str, str]] = []
    for kind, arg in STEP.findall(prompt):
        if kind == "loop":
            count, command = arg.split(" ", 1)
            found += [("run", command)] * int(count)
        elif kind == "include":
            found += steps(Path(arg).read_text())
        elif kind == "delegate":
            found.append(("subagent", arg))
        elif kind == "recite":
            found.append(("say", Path(arg).read_text()))
        else:
            found.append((kind, arg))
    return found


def next_reply(prompt: str, tool_results: int) -> Reply:
    """Returns the reply to `prompt` once `tool_results` of its tool calls have come back."""
    reply = Reply()
    for kind, arg in steps(prompt):
        if kind == "tokens":
            reply.input_tokens = int(arg)
        elif kind == "backoff":
            reply.retry_after = int(arg)
        elif kind == "wait":
            reply.wait += float(arg)
        elif kind == "await":
            reply.awaited = Path(arg)
        elif kind in TOOLS and tool_results > 0:
            tool_results -= 1
            reply.wait = 0.0
            reply.awaited = None
        else:
            reply.kind, reply.arg = kind, arg
            break
    return reply
