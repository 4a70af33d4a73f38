"""OpenAI chat completions, streamed or not, with the tool names OpenCode offers."""
import json
import re
import time
import uuid
from dataclasses import replace
from typing import TYPE_CHECKING

import colleague
from script import Json, Reply, next_reply
from tools import offered_names, own_call

if TYPE_CHECKING:
    from serve import Request

# Grok Build and Cline give a hook's context to the model as a message of the user's, in the middle of a turn.
HOOK_CONTEXTS = ("<system-reminder>\nContext from ", "<hook_context ")
# What Grok Build and Copilot CLI put around a prompt.
WRAPPER = re.compile(r"\A<user_query>\n|\n</user_query>\Z|\A<current_datetime>[^<]*</current_datetime>\n\n")


def tool_call(reply: Reply) -> Json:
    options = [{"label": colour, "description": f"Use {colour}"} for colour in ("Red", "Blue")]
    todos = [("Read the code", "completed"), ("Write the fix", "in_progress"), ("Run the tests", "pending")]
    tool, arguments = reply.mcp_call() if reply.kind in ("mcp", "call") else ("", {})
    task = reply.subagent_prompt() if reply.kind == "subagent" else ""
    name, args = {
        "mcp": (f"muxhive_{tool}", arguments),
        "call": (tool, arguments),
        "run": ("bash", {"command": reply.arg, "description": "Run a command"}),
        "read": ("read", {"filePath": reply.arg}),
        "write": ("write", {"filePath": reply.arg, "content": "hello\n"}),
        "fetch": ("webfetch", {"url": reply.arg, "format": "text"}),
        "todo": ("todowrite", {"todos": [
            {"content": text, "status": status, "priority": "medium"} for text, status in todos]}),
        "ask": ("question", {"questions": [{"question": "Which colour?", "header": "Colour", "options": options}]}),
        "subagent": ("task", {"subagent_type": "general", "description": "Look around", "prompt": task}),
    }[reply.kind]
    function = {"name": name, "arguments": json.dumps(args)}
    return {"index": 0, "id": f"call_{uuid.uuid4().hex[:12]}", "type": "function", "function": function}


def newest_prompt(messages: list[Json]) -> tuple[str, int]:
    """Returns the first text part of the newest user message, and how many tool results follow it."""
    results = 0
    for message in reversed(messages):
        if message["role"] == "tool":
            results += 1
        elif message["role"] == "user" and not str(message["content"]).startswith(HOOK_CONTEXTS):
            content = message["content"]
            if isinstance(content, list):
                content = next((part["text"] for part in content if "text" in part), "")
            return WRAPPER.sub("", content), results
    return "", results


def is_aiders_turn(messages: list[Json]) -> bool:
    """Whether a request is a turn of Aider, which offers no tools and has its edits written out in the answer."""
    return any(message["role"] == "system" and "SEARCH/REPLACE" in str(message["content"]) for message in messages)


def written_out(reply: Reply) -> Reply:
    """Turns a shell call or a new file into the answer that makes Aider offer it."""
    blocks = {
        "run": f"```bash\n{reply.arg}\n```\n",
        "write": f"{reply.arg}\n```\n<<<<<<< SEARCH\n=======\nhello\n>>>>>>> REPLACE\n```\n",
    }
    return replace(reply, kind="say", arg=blocks[reply.kind]) if reply.kind in blocks else reply


def handle(request: "Request") -> bool:
    if not request.path.partition("?")[0].endswith("/chat/completions"):
        return False
    body = request.body
    prompt, results = newest_prompt(body.get("messages", []))
    is_aider = not body.get("tools") and is_aiders_turn(body.get("messages", []))
    # Title and summary calls offer no tools, or only Grok Build's for a title.
    side = offered_names(body.get("tools")) <= {"session_title"} and not is_aider
    request.record(wire="chat", prompt=prompt, tool_results=results, side=side)
    reply = Reply(arg="Scripted title") if side else own_call(next_reply(colleague.script(prompt, body), results), body)
    if is_aider:
        reply = written_out(reply)
    reply.think()
    if reply.kind == "fail":
        error = {"message": f"scripted failure {reply.arg}", "type": "api_error"}
        request.send_json({"error": error}, int(reply.arg), reply.retry_after)
        return True

    message: Json
    if reply.kind == "say":
        message, finish = {"role": "assistant", "content": reply.arg}, "stop"
    else:
        message, finish = {"role": "assistant", "tool_calls": [tool_call(reply)]}, "tool_calls"
    head = {"id": f"chatcmpl-{uuid.uuid4().hex[:12]}", "created": int(time.time()), "model": body.get("model")}
    usage = {"prompt_tokens": reply.input_tokens, "completion_tokens": 10, "total_tokens": reply.input_tokens + 10}
    if not body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        request.send_json({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
        return True
    head["object"] = "chat.completion.chunk"
    request.start_events()
    request.send_event({**head, "choices": [{"index": 0, "delta": message, "finish_reason": None}]})
    request.send_event({**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}], "usage": usage})
    request.send_event("[DONE]")
    return True
