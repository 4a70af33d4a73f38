"""The Anthropic Messages API, as Claude Code speaks it.

This API adds two steps to those of script.py: `DO[run CMD &]` runs in the background,
and `DO[ask plan]` asks for plan approval.
"""
import json
import re
import uuid
from typing import TYPE_CHECKING

import colleague
import plan
from script import Json, Reply, next_reply
from tools import own_call

if TYPE_CHECKING:
    from serve import Request

ERRORS = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
ADDED_BY_CLI = ("<system-reminder>", "<hook_result ")
# Kimi Code joins a prompt whose turn failed to the next one, as a paragraph.
FAILED_PROMPT = re.compile(r"DO\[fail \d+\].*\n\n")
# Calls outside the conversation that still offer its tools: the start of each one's prompt, and its answer.
SIDE_CALLS = {
    "[SUGGESTION MODE": "run the tests",
    "CRITICAL: Respond with TEXT ONLY": "<summary>Scripted summary.</summary>",
}


def newest_prompt(messages: list[Json]) -> tuple[str, int]:
    """Returns the newest text a person sent, and how many rounds of tool results followed it."""
    rounds = 0
    for message in reversed(messages):
        if message["role"] != "user":
            continue
        content = message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        texts = [b["text"] for b in blocks if b["type"] == "text" and not b["text"].startswith(ADDED_BY_CLI)]
        if texts:
            return FAILED_PROMPT.split(texts[-1])[-1], rounds
        if not any(b["type"] == "tool_result" for b in blocks):
            break  # The CLI started this turn itself, as it does when a background task ends.
        rounds += 1
    return "", 0


def tool_calls(reply: Reply) -> list[tuple[str, Json]]:
    kind, arg = reply.kind, reply.arg
    match kind:
        case "run" if arg.endswith(" &"):
            return [("Bash", {"command": arg[:-2], "description": "Run a command", "run_in_background": True})]
        case "run":
            return [("Bash", {"command": arg, "description": "Run a command"})]
        case "mcp":
            tool, arguments = reply.mcp_call()
            return [(f"mcp__muxhive__{tool}", arguments)]
        case "call":
            return [reply.mcp_call()]
        case "read":
            return [("Read", {"file_path": arg})]
        case "write":
            return [("Write", {"file_path": arg, "content": "hello\n"})]
        case "fetch":
            return [("WebFetch", {"url": arg, "prompt": "Summarise the page"})]
        case "schedule":
            return [("CronCreate", {"cron": "* * * * *", "prompt": arg, "recurring": False})]
        case "todo":
            tasks = [("TaskCreate", {"subject": f"Step {n}", "description": f"Do step {n}"}) for n in (1, 2, 3)]
            return [*tasks, ("TaskUpdate", {"taskId": "1", "status": "completed"})]
        case "ask" if arg == "plan":
            return [("ExitPlanMode", {})]
        case "ask":
            options = [{"label": name, "description": f"Use {name}"} for name in ("Red", "Blue")]
            question = {"question": "Which colour?", "header": "Colour", "options": options, "multiSelect": False}
            return [("AskUserQuestion", {"questions": [question]})]
        case "subagent":
            prompt = reply.subagent_prompt()
            return [("Agent", {"description": "Look around", "subagent_type": "general-purpose", "prompt": prompt})]
    raise ValueError(f"unknown step DO[{kind}]")


def answer(request: "Request", reply: Reply) -> None:
    blocks: list[Json]
    if reply.kind == "say":
        stop, blocks = "end_turn", [{"type": "text", "text": reply.arg}]
    else:
        stop, blocks = "tool_use", [
            {"type": "tool_use", "id": f"toolu_{uuid.uuid4().hex[:24]}", "name": name, "input": arguments}
            for name, arguments in tool_calls(reply)
        ]
    usage = {"input_tokens": reply.input_tokens, "output_tokens": 20}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant",
               "model": request.body.get("model"), "usage": usage}
    if not request.body.get("stream"):
        reply.think()
        request.send_json({**message, "content": blocks, "stop_reason": stop})
        return

    def send(kind: str, **fields: object) -> None:
        request.send_event({"type": kind, **fields}, kind)

    request.start_events()
    send("message_start", message={**message, "content": [], "stop_reason": None})
    reply.think()
    for index, block in enumerate(blocks):
        empty: Json
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        send("content_block_start", index=index, content_block={**block, **empty})
        send("content_block_delta", index=index, delta=delta)
        send("content_block_stop", index=index)
    send("message_delta", delta={"stop_reason": stop}, usage=usage)
    send("message_stop")


def handle(request: "Request") -> bool:
    path = request.path.split("?")[0]
    if path == "/v1/messages/count_tokens":
        request.record(wire="anthropic", prompt="", tool_results=0, side=True)
        request.send_json({"input_tokens": len(json.dumps(request.body)) // 4})
        return True
    if path != "/v1/messages":
        return False
    prompt, rounds = newest_prompt(request.body.get("messages", []))
    side = next((text for start, text in SIDE_CALLS.items() if prompt.startswith(start)), None)
    if not request.body.get("tools"):
        side = side or '{"title": "Scripted session"}'
    request.record(wire="anthropic", prompt=prompt, tool_results=rounds, side=side is not None)
    if account := plan.current():
        request.plan_headers = account.anthropic_headers()
        if account.refuses():
            request.send_json(account.anthropic_refusal(), 429)
            return True
    steps = colleague.script(prompt, request.body)
    reply = Reply(arg=side) if side else own_call(next_reply(steps, rounds), request.body)
    if reply.kind == "fail":
        reply.think()
        status = int(reply.arg)
        error = {"type": ERRORS.get(status, "api_error"), "message": "scripted failure"}
        request.send_json({"type": "error", "error": error}, status, reply.retry_after)
    else:
        answer(request, reply)
    return True
