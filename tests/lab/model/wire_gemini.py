"""The Gemini API (generateContent, streamGenerateContent, countTokens) as Gemini CLI speaks it."""
import json
from itertools import takewhile
from typing import TYPE_CHECKING

import colleague
from script import Json, Reply, next_reply
from tools import own_call

if TYPE_CHECKING:
    from serve import Request

STATUS = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}
ADDED_BY_CLI = ("<session_context>", "<hook_context>", "<system-reminder>", "<qwen:user-prompt-submit-context>")
ATTACHED_FILES = "\n--- Content from referenced files ---"
# One answer fits every JSON call outside the conversation: model routing, next speaker and loop check.
SIDE_CALL_ANSWER = {
    "complexity_reasoning": "scripted", "complexity_score": 1, "reasoning": "scripted", "model_choice": "flash",
    "next_speaker": "user", "unproductive_state_analysis": "scripted", "unproductive_state_confidence": 0,
}


def tool_call(reply: Reply) -> Json:
    options = [{"label": colour, "description": f"Use {colour}"} for colour in ("Red", "Blue")]
    todos = [("Read the code", "completed"), ("Write the fix", "in_progress"), ("Run the tests", "pending")]
    tool, arguments = reply.mcp_call() if reply.kind in ("mcp", "call") else ("", {})
    task = reply.subagent_prompt() if reply.kind == "subagent" else ""
    name, args = {
        "mcp": (f"mcp_muxhive_{tool}", arguments),
        "call": (tool, arguments),
        "run": ("run_shell_command", {"command": reply.arg}),
        "background": ("run_shell_command", {"command": reply.arg, "is_background": True}),
        "read": ("read_file", {"file_path": reply.arg}),
        "write": ("write_file", {"file_path": reply.arg, "content": "hello\n"}),
        "fetch": ("web_fetch", {"prompt": f"Summarise {reply.arg}"}),
        "todo": ("write_todos", {"todos": [{"description": text, "status": status} for text, status in todos]}),
        "ask": ("ask_user", {"questions": [
            {"question": "Which colour?", "header": "Colour", "type": "choice", "options": options}]}),
        "subagent": ("invoke_agent", {"agent_name": "generalist", "prompt": task}),
    }[reply.kind]
    return {"functionCall": {"name": name, "args": args}}


def newest_prompt(contents: list[Json]) -> tuple[str, int]:
    """Returns the newest text a person sent, and how many tool results follow it."""
    results = 0
    for content in reversed(contents):
        if content.get("role") != "user":
            continue
        parts = list(takewhile(lambda part: part.get("text") != ATTACHED_FILES, content.get("parts", [])))
        for part in reversed(parts):
            if "functionResponse" in part:
                results += 1
            elif "text" in part and not part["text"].lstrip().startswith(ADDED_BY_CLI):
                return part["text"], results
    return "", results


def handle(request: "Request") -> bool:
    method = request.path.partition("?")[0].rpartition(":")[2]
    if method not in ("generateContent", "streamGenerateContent", "countTokens"):
        return False
    body = request.body
    tools = {tool["name"] for group in body.get("tools", []) for tool in group.get("functionDeclarations", [])}
    prompt, results = newest_prompt(body.get("contents", []))
    request.record(wire="gemini", prompt=prompt, tool_results=results, side=not tools)
    if method == "countTokens":
        request.send_json({"totalTokens": Reply().input_tokens})
        return True

    wants_json = body.get("generationConfig", {}).get("responseMimeType") == "application/json"
    steps = colleague.script(prompt, body)
    side_answer = json.dumps(SIDE_CALL_ANSWER) if wants_json else "ok"
    reply = own_call(next_reply(steps, results), body) if tools else Reply(arg=side_answer)
    reply.think()
    if reply.kind == "fail":
        code = int(reply.arg)
        error = {"code": code, "message": f"scripted failure {code}", "status": STATUS.get(code, "INTERNAL")}
        retry = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{reply.retry_after}s"}
        request.send_json({"error": error | ({"details": [retry]} if reply.retry_after else {})}, code)
        return True
    if reply.kind == "together":
        parts = [tool_call(Reply("run", command.strip())) for command in reply.arg.split(",")]
    elif reply.kind != "say":
        parts = [tool_call(reply)]
    elif "complete_task" in tools:  # A subagent can end only by calling this tool.
        parts = [{"functionCall": {"name": "complete_task", "args": {"result": {"response": reply.arg}}}}]
    else:
        parts = [{"text": reply.arg}]
    response = {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": {"promptTokenCount": reply.input_tokens, "candidatesTokenCount": 10,
                          "totalTokenCount": reply.input_tokens + 10},
    }
    if method == "generateContent":
        request.send_json(response)
    else:
        request.start_events()
        request.send_event(response)
    return True
