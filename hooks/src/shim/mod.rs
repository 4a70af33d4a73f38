//! The shim, `muxhive hook HARNESS`: it reads one payload, asks the sidecar, and prints the reply.

mod connection;
mod decision;
mod input;
mod leash;

use std::io::Write;
use std::os::unix::process::parent_id;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use muxhive_os as os;
use muxhive_protocol::{Call, Event, HEARTBEAT_MS, Hook, HookReply};
use serde_json::{Value, json};

use self::connection::Connection;
use self::decision::PendingHook;
pub use self::decision::{HOLD_VARIABLE, hold_limit};
use self::leash::Leash;
use crate::harness::{self, Harness, Output, WORD};
use crate::install::STATUS_LINE;

#[cfg(panic = "abort")]
compile_error!("the shim must catch a panic to refuse the tool, so build it with panic = \"unwind\"");

/// The time between two of the sidecar's heartbeats, which is also the shim's shortest wait for a reply.
const HEARTBEAT: Duration = Duration::from_millis(HEARTBEAT_MS);

/// How much of each end of an unreadable payload is searched for the event's name and the session, in bytes.
const SEARCH_LIMIT: usize = 8192;

/// Runs the shim if this process's arguments are `hook HARNESS`, and otherwise returns `None`.
pub fn run_if_hook() -> Option<ExitCode> {
    let mut arguments = std::env::args_os().skip(1).map(|word| word.into_string().unwrap_or_default());
    match (arguments.next()?.as_str(), arguments.next()?) {
        ("hook", harness) if !harness.starts_with('-') => Some(run(&harness, arguments.next().as_deref())),
        _ => None,
    }
}

/// Handles one hook of the harness `id`. `word` follows the id on the command line, and may name the event.
/// It fails or writes to stderr only where that is the harness's way to refuse, as harnesses would show it.
pub fn run(id: &str, word: Option<&str>) -> ExitCode {
    std::panic::set_hook(Box::new(|_| {}));
    let output = catch_unwind(|| {
        if id == STATUS_LINE { relay_status_line().map(Output::from) } else { answer(id, word) }
    });
    let Ok(Some(output)) = output else { return ExitCode::SUCCESS };
    // A write fails only if the harness has stopped listening.
    if let Some(text) = output.json.map(|json| json.to_string()).or(output.stdout) {
        _ = writeln!(std::io::stdout(), "{text}");
    }
    if let Some(text) = output.stderr {
        _ = writeln!(std::io::stderr(), "{text}");
    }
    output.exit.into()
}

/// Sends Claude Code's status line payload to the sidecar, and returns it for the person's own command.
fn relay_status_line() -> Option<Value> {
    let at = os::now();
    // The closure says whether the agent is on a leash, which would make the read wait longer for input.
    let payload = input::read(|| false).ok()?;
    if let Some(hook) = harness::translate("claude", &payload, at) {
        Connection::new(hook).receive(Instant::now() + HEARTBEAT);
    }
    Some(payload)
}

/// Returns the output for the payload on stdin, or `None` to let the agent go on.
fn answer(id: &str, word: Option<&str>) -> Option<Output> {
    let started = Instant::now();
    let at = os::now();
    let parent = parent_id();
    // Stdin is read even for an unknown harness, which may take a broken pipe for a failed hook.
    let payload = input::read(|| is_leashed(id, ""));
    let harness = harness::find(id)?;
    let mut payload = match payload {
        Ok(payload) => payload,
        // A CLI that names the event on the command line may have nothing more to tell.
        Err(bytes) if bytes.trim_ascii().is_empty() && !names_tool_call(harness, word, "") => json!({}),
        Err(bytes) => {
            let length = bytes.len().min(SEARCH_LIMIT);
            let ends = [&bytes[..length], &bytes[bytes.len() - length..]].concat();
            return refuse_unchecked(harness, word, &String::from_utf8_lossy(&ends));
        }
    };
    if let (Some(fields), Some(word)) = (payload.as_object_mut(), word) {
        fields.insert(WORD.into(), word.into());
    }
    let answer = catch_unwind(AssertUnwindSafe(|| {
        if harness.data().is_from_other_cli(&payload) {
            return None;
        }
        let hook = harness.translate(&payload, at)?;
        let is_before_tool = harness.data().is_before_tool(&hook.name);
        let decision = PendingHook { hook: &hook, is_before_tool, started, parent }.decide();
        let is_unchecked = is_before_tool
            && matches!(decision, HookReply::Proceed { .. })
            && harness.data().is_cut_short(&payload)
            && is_leashed(id, hook.session.as_deref().unwrap_or_default());
        Some(harness.reply(&payload, &hook, &if is_unchecked { unchecked_refusal() } else { decision }))
    }));
    answer.unwrap_or_else(|_panic| {
        let strings = payload.as_object()?.values().filter(|value| value.is_string());
        refuse_unchecked(harness, word, &strings.map(Value::to_string).collect::<String>())
    })
}

/// Whether the command line, the environment or the `text` of a payload names the hook before a tool.
fn names_tool_call(harness: &dyn Harness, word: Option<&str>, text: &str) -> bool {
    let Some(name) = &harness.data().before_tool else { return false };
    let named_outside = harness.data().event_name(&json!({WORD: word}));
    named_outside.map_or_else(|| text.contains(&json!(name).to_string()), |named| named == *name)
}

/// Returns a refusal if this is a tool call by an agent on a leash. `text` is all that is known of a payload
/// that was unreadable, or that made the shim panic.
fn refuse_unchecked(harness: &dyn Harness, word: Option<&str>, text: &str) -> Option<Output> {
    if !names_tool_call(harness, word, text) || !is_leashed(harness.id(), text) {
        return None;
    }
    let name = harness.data().before_tool.as_ref()?;
    let hook = Hook::new(harness.id(), name, 0, Event::ToolStart { call: Call::default() });
    Some(harness.reply(&Value::Null, &hook, &unchecked_refusal()))
}

fn unchecked_refusal() -> HookReply {
    let reason = "muxhive could not read this call to check it against the operator's limits.".to_owned();
    HookReply::Deny { reason }
}

/// Whether a gate or a restraint binds this process, or a session whose id is in `text`.
/// If reading the leash panics, the answer is yes.
fn is_leashed(harness: &str, text: &str) -> bool {
    catch_unwind(|| !Leash::read(harness, |session| text.contains(session)).is_empty()).unwrap_or(true)
}

/// Panics in a debug build if `MUXHIVE_PANIC_AT` names this step, so that tests can simulate a bug.
fn panic_point(step: &str) {
    debug_assert!(std::env::var_os("MUXHIVE_PANIC_AT").is_none_or(|named| named != step));
}
