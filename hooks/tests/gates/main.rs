//! Which calls a gate refuses, and which it lets through.

mod files;
mod hazards;
mod mcp;
mod shell;

use muxhive_hooks::gate::Gate;
use muxhive_hooks::harness;
use muxhive_protocol::Event;
use serde_json::{Value, json};

const PROJECT: &str = "/home/dev/project";

/// Whether the gate refuses the call that a harness reports with this payload.
fn refuses_payload(gate: &str, harness: &str, payload: &Value) -> bool {
    let hook = harness::find(harness).unwrap().translate(payload, 0).unwrap();
    let Event::ToolStart { call } = &hook.event else { panic!("{payload} starts no tool") };
    gate.parse::<Gate>().unwrap().matches(call, hook.cwd.as_deref())
}

fn payload(harness: &str, tool: &str, input: Value, cwd: &str) -> Value {
    let event = if harness == "gemini" { "BeforeTool" } else { "PreToolUse" };
    match harness {
        "opencode" => json!({"event": "tool.execute.before", "tool": tool, "args": input, "cwd": cwd}),
        "copilot" => json!({"$1": "preToolUse", "toolName": tool, "toolArgs": input, "cwd": cwd}),
        "cline" => {
            json!({"hookName": "tool_call", "tool_call": {"name": tool, "input": input}, "workspaceRoots": [cwd]})
        }
        _ => json!({"hook_event_name": event, "tool_name": tool, "tool_input": input, "cwd": cwd}),
    }
}

fn refuses(gate: &str, harness: &str, tool: &str, input: Value, cwd: &str) -> bool {
    refuses_payload(gate, harness, &payload(harness, tool, input, cwd))
}
