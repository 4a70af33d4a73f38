//! `muxhive hook`.

mod binaries;
mod own;
mod sidecar;

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Child;
use std::thread::sleep;
use std::time::Duration;

use muxhive_hooks::harness;
use muxhive_os as os;
use muxhive_protocol::{Event, HookReply, LeashFile, Leashed, ProcessKey, Restraint};
use serde_json::{Value, json};
use sidecar::Sidecar;

use crate::home::{Home, start};

const HARNESSES: [&str; 4] = ["claude", "codex", "gemini", "opencode"];
const PROCEED: HookReply = HookReply::Proceed { context: None };
const SESSION: &str = "0123-4567";
/// A process that is no ancestor of any shim.
const OTHER_PROCESS: ProcessKey = ProcessKey { pid: 1, started: u64::MAX };
/// A span twice as long as a shim waits for a sidecar that says nothing.
const PAST_TIMEOUT: Duration = Duration::from_millis(1500);

fn payload(harness: &str, event: &str, command: &str) -> Vec<u8> {
    let input = json!({"command": command});
    let tool = if harness == "gemini" { "run_shell_command" } else { "Bash" };
    let payload = match harness {
        "opencode" => json!({"event": event, "session": SESSION, "tool": "bash", "args": input}),
        _ => json!({"hook_event_name": event, "session_id": SESSION, "tool_name": tool, "tool_input": input}),
    };
    payload.to_string().into_bytes()
}

fn tool_payload(harness: &str, command: &str) -> Vec<u8> {
    payload(harness, harness::find(harness).unwrap().data().before_tool.as_deref().unwrap(), command)
}

fn start_shim(home: &Home, harness: &str, payload: &[u8]) -> Child {
    start(&mut home.muxhive(&["hook", harness]), payload)
}

/// Returns what a shim printed, or null. A shim never fails and never writes to stderr.
#[track_caller]
fn shim_output(shim: Child) -> Value {
    let output = shim.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    if output.stdout.is_empty() { Value::Null } else { serde_json::from_slice(&output.stdout).unwrap() }
}

#[track_caller]
fn assert_denied(shim: Child, reason: &str) {
    let output = shim_output(shim).to_string();
    assert!(output.contains(r#""deny""#) && output.contains(reason), "{output}");
}

#[track_caller]
fn assert_held(shim: &mut Child) {
    // A shim that holds gives no sign of it, so only outlasting its timeout shows that it does.
    sleep(PAST_TIMEOUT);
    assert!(shim.try_wait().unwrap().is_none(), "the shim let go");
}

/// Returns a HOME with a socket that nobody listens on, as a killed sidecar leaves it.
fn home_with_dead_sidecar() -> Home {
    let home = Home::new();
    Sidecar::listen(&home.run_dir());
    home
}

fn write_leash_file(home: &Home, gates: &[&str], agent: Option<Leashed>) {
    let file = LeashFile {
        gates: gates.iter().map(|gate| gate.to_string()).collect(),
        agents: Vec::from_iter(agent),
    };
    let new = home.run_dir().join("new");
    fs::write(&new, serde_json::to_vec(&file).unwrap()).unwrap();
    fs::rename(new, home.run_dir().join("leash.json")).unwrap();
}

fn restrained_agent(process: ProcessKey, session: Option<&str>, restraint: Restraint) -> Option<Leashed> {
    Some(Leashed {
        process,
        session: session.map(str::to_owned),
        restraint: Some(restraint),
        gates: Vec::new(),
    })
}

#[test]
fn each_decision_is_printed_in_the_harness_own_format() {
    let reason = || "R".to_owned();
    let (deny, halt) = (HookReply::Deny { reason: reason() }, HookReply::Halt { reason: reason() });
    let context = HookReply::Proceed { context: Some(reason()) };
    let hook_output = |event: &str, mut fields: Value| {
        fields["hookEventName"] = json!(event);
        json!({"hookSpecificOutput": fields})
    };
    let refusal =
        hook_output("PreToolUse", json!({"permissionDecision": "deny", "permissionDecisionReason": "R"}));
    let stop = json!({"continue": false, "stopReason": "R"});
    let stop_and_refusal =
        json!({"continue": false, "stopReason": "R", "hookSpecificOutput": refusal["hookSpecificOutput"]});
    let added = |event| hook_output(event, json!({"additionalContext": "R"}));
    let answer = |decision| hook_output("PermissionRequest", json!({"decision": decision}));
    let home = Home::new();
    let sidecar = Sidecar::listen(&home.run_dir());
    for (harness, event, decision, expected) in [
        ("claude", "PreToolUse", &PROCEED, Value::Null),
        ("claude", "PreToolUse", &deny, refusal.clone()),
        ("claude", "PreToolUse", &halt, stop_and_refusal),
        ("claude", "PostToolUse", &halt, stop.clone()),
        ("claude", "SessionStart", &context, added("SessionStart")),
        ("claude", "PermissionRequest", &HookReply::Allow, answer(json!({"behavior": "allow"}))),
        ("claude", "PermissionRequest", &deny, answer(json!({"behavior": "deny", "message": "R"}))),
        // Any output from a Stop hook makes the turn go on.
        ("claude", "Stop", &context, Value::Null),
        ("claude", "Stop", &deny, Value::Null),
        ("codex", "PreToolUse", &deny, refusal.clone()),
        ("codex", "PreToolUse", &halt, refusal.clone()),
        ("codex", "PostToolUse", &context, added("PostToolUse")),
        ("codex", "PermissionRequest", &context, Value::Null),
        ("codex", "Stop", &deny, Value::Null),
        ("gemini", "BeforeTool", &deny, json!({"decision": "deny", "reason": "R"})),
        ("gemini", "BeforeTool", &halt, stop.clone()),
        ("gemini", "AfterTool", &context, added("AfterTool")),
        ("gemini", "AfterAgent", &deny, Value::Null),
        ("opencode", "tool.execute.before", &PROCEED, Value::Null),
        ("opencode", "tool.execute.before", &halt, json!({"reply": "halt", "reason": "R"})),
    ] {
        let shim = start_shim(&home, harness, &payload(harness, event, "ls"));
        let connection = sidecar.accept().unwrap();
        connection.reply(decision);
        assert_eq!((&*connection.hook.harness, &*connection.hook.name), (harness, event));
        assert_eq!(shim_output(shim), expected, "{harness} {event} {decision:?}");
    }
}

#[test]
fn an_agent_goes_on_when_the_sidecar_is_absent_dead_or_stopped() {
    let (absent, dead, stopped) = (Home::new(), home_with_dead_sidecar(), Home::new());
    let _never_accepts = Sidecar::listen(&stopped.run_dir());
    // The long payload overflows the socket's buffer.
    for command in ["ls".to_owned(), "\u{1}".repeat(1 << 20)] {
        for home in [&absent, &dead, &stopped] {
            for shim in HARNESSES.map(|harness| start_shim(home, harness, &tool_payload(harness, &command))) {
                assert_eq!(shim_output(shim), Value::Null);
            }
        }
    }
    assert!(!absent.run_dir().exists(), "a hook starts no sidecar");
}

#[test]
fn a_hold_lasts_while_heartbeats_come_and_no_longer() {
    let home = Home::new();
    let sidecar = Sidecar::listen(&home.run_dir());
    for decision in [Some(HookReply::Deny { reason: "late".into() }), None] {
        let held = start_shim(&home, "claude", &tool_payload("claude", "ls"));
        let connection = sidecar.accept().unwrap();
        connection.reply(&HookReply::Hold);
        for _ in 0..30 {
            // The spacing of the heartbeats is the case under test.
            sleep(PAST_TIMEOUT / 30);
            assert!(connection.reply(&HookReply::Heartbeat));
        }
        match decision {
            Some(decision) => {
                connection.reply(&decision);
                assert_denied(held, "late");
            }
            None => assert_eq!(shim_output(held), Value::Null),
        }
    }
}

#[test]
fn a_pause_outlives_the_sidecar_and_the_next_one_can_lift_it() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &[], restrained_agent(OTHER_PROCESS, Some(SESSION), Restraint::Pause));
    let mut held = start_shim(&home, "codex", &tool_payload("codex", "ls"));
    assert_held(&mut held);
    let connection = Sidecar::listen(&home.run_dir()).accept().unwrap();
    write_leash_file(&home, &[], None);
    connection.reply(&PROCEED);
    assert_eq!(shim_output(held), Value::Null);
}

#[test]
fn a_pause_that_would_outlast_the_hooks_timeout_ends_in_a_denial() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &[], restrained_agent(OTHER_PROCESS, Some(SESSION), Restraint::Pause));
    let held = |harness| {
        start(home.muxhive(&["hook", harness]).env("MUXHIVE_HOLD_SECS", "1"), &tool_payload(harness, "ls"))
    };
    for shim in HARNESSES.map(held) {
        assert_denied(shim, "paused");
    }
}

#[test]
fn the_leash_binds_by_ancestor_or_by_the_start_of_the_session_id_and_nobody_else() {
    let (home, parent) = (home_with_dead_sidecar(), os::process(std::process::id()).unwrap().key);
    for (process, session, binds) in [
        (parent, None, true),
        (OTHER_PROCESS, Some("0123-"), true),
        (OTHER_PROCESS, Some("0124"), false),
        (OTHER_PROCESS, Some(""), false),
        (ProcessKey { started: parent.started + 1, ..parent }, None, false),
    ] {
        write_leash_file(
            &home,
            &[],
            restrained_agent(process, session, Restraint::Deny { reason: "no".into() }),
        );
        let output = shim_output(start_shim(&home, "claude", &tool_payload("claude", "ls")));
        assert_eq!(!output.is_null(), binds, "{process:?} {session:?}");
    }
}

#[test]
fn one_gate_catches_the_end_of_a_10_mb_call_on_every_harness_with_no_sidecar() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &["Bash(git push*)"], None);
    let long = format!("echo {}; git push", "x".repeat(10 << 20));
    for harness in HARNESSES {
        assert_denied(start_shim(&home, harness, &tool_payload(harness, &long)), "Bash(git push*)");
        assert_eq!(
            shim_output(start_shim(&home, harness, &tool_payload(harness, "git status"))),
            Value::Null
        );
    }
}

#[test]
fn a_10_mb_call_reaches_the_sidecar_trimmed_and_with_its_gate() {
    let home = Home::new();
    let sidecar = Sidecar::listen(&home.run_dir());
    write_leash_file(&home, &["Bash(git push*)"], None);
    let shim =
        start_shim(&home, "claude", &tool_payload("claude", &("é\u{1}".repeat(1_400_000) + "; git push")));
    let connection = sidecar.accept().unwrap();
    connection.reply(&PROCEED);
    let Event::ToolStart { call } = connection.hook.event else { panic!("{}", connection.hook.name) };
    assert_eq!((call.trimmed, call.gate.as_deref()), (true, Some("Bash(git push*)")));
    assert_denied(shim, "gated");
}

#[test]
fn the_hook_succeeds_on_any_malformed_payload() {
    let home = home_with_dead_sidecar();
    fs::write(home.run_dir().join("leash.json"), "{").unwrap();
    let whole = tool_payload("claude", "ls");
    let payloads: [&[u8]; 9] = [
        b"",
        b"null",
        b"[1]",
        b"\xff\xfe\0",
        &whole[..whole.len() - 9],
        br#"{"hook_event_name": "New", "event": "new", "session_id": 7}"#,
        br#"{"hook_event_name": "PreToolUse", "tool_name": [], "tool_input": 3}"#,
        &vec![b'['; 100_000],
        &vec![b'x'; 10 << 20],
    ];
    for harness in HARNESSES.into_iter().chain(["no-such-harness"]) {
        for payload in payloads {
            assert_eq!(shim_output(start_shim(&home, harness, payload)), Value::Null);
        }
    }
}

#[test]
fn stdin_that_is_never_closed_stalls_nobody() {
    let home = home_with_dead_sidecar();
    for payload in [&tool_payload("claude", "ls")[..], b"{\"hook", b""] {
        let mut shim = home.muxhive(&["hook", "claude"]).spawn().unwrap();
        let mut stdin = shim.stdin.take().unwrap();
        stdin.write_all(payload).unwrap();
        assert_eq!(shim_output(shim), Value::Null);
    }
}

#[test]
fn a_call_that_is_cut_short_or_not_utf8_does_not_slip_past_a_gate() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &["Bash(git push*)"], None);
    let whole = tool_payload("claude", "git push ?");
    assert_denied(start_shim(&home, "claude", &whole[..whole.len() - 9]), "could not read");
    let broken: Vec<_> = whole.iter().map(|byte| if *byte == b'?' { 0xff } else { *byte }).collect();
    assert_denied(start_shim(&home, "claude", &broken), "gated");
}

#[test]
fn a_call_from_a_harness_that_is_slow_to_write_it_does_not_slip_past_a_gate() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &["Bash(git push*)"], None);
    let mut shim = home.muxhive(&["hook", "claude"]).spawn().unwrap();
    // The delay is the case under test.
    sleep(Duration::from_secs(3));
    shim.stdin.take().unwrap().write_all(&tool_payload("claude", "git push")).unwrap();
    assert_denied(shim, "gated");
}

#[test]
fn a_run_folder_that_others_can_write_to_is_not_believed() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &["*"], None);
    fs::set_permissions(home.run_dir(), Permissions::from_mode(0o777)).unwrap();
    assert_eq!(shim_output(start_shim(&home, "claude", &tool_payload("claude", "ls"))), Value::Null);
}

#[test]
fn a_hook_that_another_cli_runs_from_claude_codes_settings_refuses_nothing() {
    let home = home_with_dead_sidecar();
    write_leash_file(&home, &["Bash"], None);
    for sign in ["cursor_version", "hookEventName"] {
        let mut payload: Value = serde_json::from_slice(&tool_payload("claude", "ls")).unwrap();
        assert_denied(start_shim(&home, "claude", payload.to_string().as_bytes()), "Bash");
        payload[sign] = "1".into();
        assert_eq!(shim_output(start_shim(&home, "claude", payload.to_string().as_bytes())), Value::Null);
    }
}

#[test]
fn a_call_that_its_cli_has_cut_short_is_refused_only_under_a_gate() {
    let home = home_with_dead_sidecar();
    let payload = json!({
        "toolName": "write", "toolInput": "{\"content\": \"a", "toolInputTruncated": true,
        "hook_event_name": "PreToolUse",
    });
    let shim = || start_shim(&home, "grok", payload.to_string().as_bytes());
    assert_eq!(shim_output(shim()), Value::Null);
    write_leash_file(&home, &["Edit(.env)"], None);
    assert_denied(shim(), "could not read");
}
