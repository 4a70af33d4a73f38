"""The OpenAI Responses API (streaming) as Codex CLI 0.177 speaks it.

Codex's default models reach the shell, patch and plan tools only from JavaScript passed to the `exec` tool;
run, read, write, fetch and todo need such a model. `codex -m scripted` in Plan mode makes DO[ask] block.
Codex leaves it to the model to ask for approval, so this one asks for the commands in NEEDS_APPROVAL.
"""
import json
import re
import uuid
from typing import TYPE_CHECKING

import colleague
import plan
from script import Json, Reply, next_reply

if TYPE_CHECKING:
    from serve import Request

NEEDS_APPROVAL = re.compile(r"(touch|rm|mv|cp|mkdir|curl)\b")
ADDED_BY_CLI = re.compile(r"<(environment_context|turn_aborted|subagent_notification)\b|# AGENTS\.md")


def handle(request: "Request") -> bool:
    if request.command != "POST" or not request.path.split("?")[0].endswith("/responses"):
        return False
    turn = json.loads(request.body.get("client_metadata", {}).get("x-codex-turn-metadata", "{}"))
    is_title = turn.get("thread_source") == "thread_title"
    side = is_title or turn.get("request_kind", "turn") != "turn"
    prompt, tool_results = newest_prompt(request.body.get("input", []))
    request.record(wire="responses", prompt=prompt, tool_results=tool_results, side=side)
    if account := plan.current():
        request.plan_headers = account.codex_headers()
        if account.refuses():
            request.send_json(account.codex_refusal(), 429)
            return True

    if side:
        reply = Reply(arg='{"title": "Scripted task"}' if is_title else "Summary of the work so far.")
    else:
        reply = next_reply(colleague.script(prompt, request.body), tool_results)
    if reply.kind == "fail":
        reply.think()
        request.send_json({"error": {"message": f"scripted failure {reply.arg}"}}, int(reply.arg), reply.retry_after)
    else:
        stream(request, reply, output_item(reply, can_block="request_user_input" in tool_names(request.body)))
    return True


def newest_prompt(items: list[Json]) -> tuple[str, int]:
    """Returns the newest text a person sent, and how many tool calls have come back since."""
    prompt = ""
    answered: set[object] = set()
    for item in items:
        if item.get("role") == "user":
            text = "".join(part.get("text", "") for part in item["content"])
            if not ADDED_BY_CLI.match(text):
                prompt, answered = text, set()
        elif item.get("type") == "agent_message" and "NEW_TASK" in item["content"][0].get("text", ""):
            prompt, answered = item["content"][-1]["encrypted_content"], set()
        elif item.get("type", "").endswith("_call_output"):
            answered.add(item.get("call_id"))
    return prompt, len(answered)


def tool_names(body: Json) -> set[str]:
    groups = [tool for holder in [body, *body.get("input", [])] for tool in holder.get("tools", [])]
    return {tool.get("name", "") for group in groups for tool in group.get("tools", [group])}


def output_item(reply: Reply, can_block: bool) -> Json:
    match reply.kind:
        case "run":
            return shell(reply.arg)
        case "open" | "background":
            terminal = json.dumps({"cmd": reply.arg, "tty": True, "yield_time_ms": 500})
            return exec_script(f'store("terminal", (await tools.exec_command({terminal})).session_id);')
        case "type":
            keys = json.dumps({"chars": reply.arg + "\n", "yield_time_ms": 500})
            return exec_script(f'text(await tools.write_stdin({{session_id: load("terminal"), ...{keys}}}));')
        case "mcp":
            tool, arguments = reply.mcp_call()
            return exec_tool(f"mcp__muxhive__{tool}", arguments)
        case "call":
            return exec_tool(*reply.mcp_call())
        case "read":  # Codex has no file-read tool.
            return shell(f"cat {reply.arg}")
        case "fetch":  # Codex's web tool runs on OpenAI's servers.
            return shell(f"curl -sS {reply.arg}")
        case "write":
            return exec_tool("apply_patch", f"*** Begin Patch\n*** Add File: {reply.arg}\n+hello\n*** End Patch")
        case "todo":
            states = {"Read": "completed", "Change": "in_progress", "Test": "pending"}
            return exec_tool("update_plan", {"plan": [{"step": s, "status": v} for s, v in states.items()]})
        case "ask" if can_block:
            options = [{"label": c, "description": f"Use {c.lower()}."} for c in ("Red", "Blue")]
            question = {"id": "colour", "header": "Colour", "question": "Which colour?", "options": options}
            return function_call("request_user_input", {"questions": [question]})
        case "ask":
            question = {"title": "Which colour?", "options": ["Red", "Blue"]}
            return function_call("request_user_input_async", {"questions": [question]})
        case "subagent":
            task = {"task_name": new_id("task")[:12], "message": reply.subagent_prompt(), "fork_turns": "none"}
            return function_call("spawn_agent", task) | {"namespace": "collaboration"}
    content = [{"type": "output_text", "text": reply.arg}]
    return {"type": "message", "id": new_id("msg"), "role": "assistant", "phase": "final_answer", "content": content}


def shell(command: str) -> Json:
    args: Json = {"cmd": command, "yield_time_ms": 30_000}
    if NEEDS_APPROVAL.match(command):
        args |= {"sandbox_permissions": "require_escalated", "justification": "May I run this?"}
    return exec_tool("exec_command", args)


def exec_tool(tool: str, args: object) -> Json:
    """Returns a call of a tool that can be reached only from JavaScript in `exec`."""
    return exec_script(f"text(await tools.{tool}({json.dumps(args)}));")


def exec_script(statement: str) -> Json:
    """Returns a call of Codex's `exec` tool that runs this JavaScript."""
    code = f'// @exec: {{"yield_time_ms": 600000}}\n{statement}'
    return {"type": "custom_tool_call", "id": new_id("ctc"), "call_id": new_id("call"), "name": "exec", "input": code}


def function_call(tool: str, args: Json) -> Json:
    ids = {"id": new_id("fc"), "call_id": new_id("call")}
    return {"type": "function_call", **ids, "name": tool, "arguments": json.dumps(args)}


def stream(request: "Request", reply: Reply, item: Json) -> None:
    def emit(kind: str, **fields: object) -> None:
        request.send_event({"type": f"response.{kind}", **fields}, f"response.{kind}")

    response = {"id": new_id("resp")}
    request.start_events()
    emit("created", response=response)
    reply.think()
    if item["type"] == "message":
        emit("output_item.added", output_index=0, item=item | {"content": []})
        emit("output_text.delta", output_index=0, item_id=item["id"], delta=reply.arg)
    emit("output_item.done", output_index=0, item=item)
    usage = {"input_tokens": reply.input_tokens, "output_tokens": 10, "total_tokens": reply.input_tokens + 10}
    emit("completed", response=response | {"usage": usage})


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:16]}"
