//! Replays hooks that the real CLIs fired through the translations, and through the light.

use std::fs;
use std::path::PathBuf;

use muxhive_core::light::Light;
use muxhive_core::profile::LightRules;
use muxhive_hooks::harness;
use muxhive_protocol::{Event, Hook, HookReply, State, Station};
use serde_json::{Value, json};

/// Returns the folder of a harness's recorded hooks. Here and below, `id` is a harness's, such as `claude`.
fn folder(id: &str) -> PathBuf {
    PathBuf::from(format!("{}/../tests/recordings/hooks/{id}", env!("CARGO_MANIFEST_DIR")))
}

fn payloads(id: &str, scenario: &str) -> Vec<Value> {
    let text = fs::read_to_string(folder(id).join(format!("{scenario}.jsonl"))).unwrap();
    let payloads = text.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["payload"].take());
    // Codex's `notify` program was recorded too, and is no hook.
    payloads.filter(|payload| payload["type"] != "agent-turn-complete").collect()
}

fn hooks(id: &str, scenario: &str) -> Vec<Hook> {
    let stamped = payloads(id, scenario).into_iter().zip(1..);
    stamped.map(|(payload, at)| harness::translate(id, &payload, at).unwrap()).collect()
}

fn scenarios() -> Vec<(&'static str, String)> {
    let files = harness::all()
        .into_iter()
        .flat_map(|(id, _)| fs::read_dir(folder(id)).into_iter().flatten().map(move |file| (id, file)));
    files
        .map(|(id, file)| (id, file.unwrap().path().file_stem().unwrap().to_str().unwrap().to_owned()))
        .collect()
}

/// Returns each state that the light shows, in order, on hooks alone.
fn light_sequence(id: &str, scenario: &str) -> String {
    let (starting, unseen) = (false, false);
    let mut light = Light::new(starting, unseen, 0);
    let mut shown = Vec::new();
    for hook in hooks(id, scenario) {
        light.hook(&hook, &LightRules::default(), hook.at);
        shown.push(match (light.state(), light.activity(), light.failure_cause()) {
            (State::Unknown, ..) => continue,
            (_, Some(activity), _) => activity.to_string(),
            (_, _, Some(cause)) => format!("error:{cause}"),
            (state, ..) => state.to_string(),
        });
    }
    shown.dedup();
    shown.join(" ")
}

#[test]
fn each_scenario_gives_its_sequence_of_lights() {
    const WITH_TOOL: &str = "thinking tool thinking done";
    const WITH_DIALOG: &str = "thinking tool needs_you thinking done";
    // Each row has a harness, some of its scenarios separated by spaces, and the lights that each gives.
    let expected = [
        ("claude", "start clear resume", "idle"),
        ("claude", "tool_ok pause_20s", WITH_TOOL),
        ("claude", "permission_yes question response_permission_allow", WITH_DIALOG),
        ("claude", "idle_notification", "thinking done"),
        ("claude", "compact", "compacting done"),
        ("claude", "api_error_400 api_error_529", "thinking error:other"),
        ("claude", "api_error_401", "thinking error:login"),
        ("claude", "api_error_429", "thinking error:limit"),
        ("claude", "background_task", "thinking tool thinking done thinking done"),
        ("claude", "subagent", "thinking tool thinking waiting done thinking done"),
        ("claude", "subagent_permission", "thinking tool thinking needs_you waiting done thinking done"),
        // No hook reports a refusal or an Esc.
        ("claude", "permission_no permission_esc question_esc", "thinking tool needs_you"),
        ("codex", "tool-ok tool-fail mcp-tool plan-update subagent question-async", WITH_TOOL),
        ("codex", "approval-yes patch-approval-yes permission-hook-allow", WITH_DIALOG),
        ("codex", "question-plan-mode", "idle thinking needs_you thinking done"),
        ("codex", "approval-no approval-esc", "thinking tool needs_you idle"),
        ("codex", "interrupt-thinking", "thinking idle"),
        ("codex", "interrupt-tool", "thinking tool idle"),
        ("codex", "api-error-401 api-error-429 api-error-500", "thinking retrying"),
        ("codex", "compact", "compacting done thinking done"),
        ("copilot", "deny_tool", "thinking tool done"),
        ("copilot", "steer subagent", WITH_TOOL),
        ("copilot", "permission_yes question", WITH_DIALOG),
        ("copilot", "permission_esc", "thinking tool needs_you"),
        ("copilot", "error_400", "thinking retrying"),
        ("copilot", "background", "thinking tool thinking done thinking done"),
        ("grok", "start", "idle"),
        ("grok", "resume", "idle thinking done"),
        ("grok", "tool_ok steer", WITH_TOOL),
        ("grok", "permission_yes question", WITH_DIALOG),
        ("grok", "permission_esc", "thinking tool needs_you idle"),
        ("grok", "interrupt_tool", "thinking tool idle"),
        ("grok", "error_400", "thinking error:other"),
        ("grok", "error_401", "thinking error:login"),
        ("grok", "error_429", "thinking error:limit"),
        ("cline", "prompt", "thinking done"),
        // Only the screens of Cline and Vibe show a dialog.
        ("cline", "permission_yes permission_no question", WITH_TOOL),
        ("cline", "interrupt_thinking", "thinking idle"),
        ("cline", "error_401", "thinking error:login"),
        ("vibe", "permission_yes permission_no question todo", "tool thinking done"),
        ("gemini", "start clear", "idle"),
        ("gemini", "tool_ok tool_fail subagent", WITH_TOOL),
        ("gemini", "permission_yes question todo shell_exit_nonzero", WITH_DIALOG),
        ("gemini", "interrupt_tool", "thinking tool needs_you idle"),
        ("gemini", "error_401", "thinking error:other"),
        // Only Kimi Code's screen shows that a turn has ended.
        ("kimi", "tool_fail deny_tool", "thinking tool thinking"),
        ("kimi", "interrupt_tool", "thinking tool idle"),
        ("kimi", "error_401", "thinking error:login"),
        ("qwen", "tool_fail", WITH_TOOL),
        ("qwen", "interrupt_tool", "thinking tool idle"),
        ("qwen", "error_401", "thinking error:login"),
        ("qwen", "compact", "compacting done"),
        ("opencode", "tool_ok tool_fail deny_tool todo subagent", WITH_TOOL),
        ("opencode", "permission_yes question", "thinking tool needs_you tool thinking done"),
        (
            "opencode",
            "permission_no permission_esc question_esc",
            "thinking tool needs_you tool thinking idle",
        ),
        ("opencode", "subagent_permission", "thinking tool needs_you tool thinking done"),
        ("opencode", "interrupt_thinking halt_from_outside", "thinking idle"),
        ("opencode", "error_401", "thinking error:login"),
        ("opencode", "error_429", "thinking retrying idle"),
        ("opencode", "error_500", "thinking retrying error:other"),
        ("kilo", "subagent", "thinking tool thinking tool thinking done"),
        ("kilo", "permission_yes question", "thinking tool needs_you tool thinking done"),
        ("kilo", "permission_no", "thinking tool needs_you tool thinking idle"),
        ("kilo", "interrupt_thinking", "thinking idle"),
        ("kilo", "error_401", "thinking error:login"),
        ("pi", "start", "idle"),
        ("pi", "tool_ok tool_fail", WITH_TOOL),
        ("pi", "interrupt_thinking", "thinking idle"),
        ("pi", "interrupt_tool", "thinking tool thinking idle"),
    ];
    let mut wrong = Vec::new();
    for (id, scenarios, expected) in expected {
        for (scenario, shown) in scenarios.split(' ').map(|scenario| (scenario, light_sequence(id, scenario)))
        {
            wrong.extend((shown != expected).then(|| format!("{id}/{scenario}: {shown}, not {expected}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn every_recorded_call_has_one_of_muxhives_names_and_ends_as_the_call_that_started() {
    let mut ends = 0;
    for (id, scenario) in scenarios() {
        let mut started = Vec::new();
        for hook in hooks(id, &scenario) {
            match hook.event {
                // Some CLIs say only that a dialog has opened.
                Event::Ask { call, .. } if call.tool.is_empty() => {}
                Event::ToolStart { call } | Event::Ask { call, .. } => {
                    let gate: muxhive_hooks::gate::Gate = call.tool.parse().unwrap();
                    assert!(
                        (gate.is_known() || call.tool == "complete_task") && gate.to_string() == call.tool,
                        "{id}/{scenario}: {}",
                        call.tool
                    );
                    started.push(call);
                }
                Event::ToolEnd { call, .. } => {
                    ends += 1;
                    let is_same_call = |start: &muxhive_protocol::Call| {
                        start.tool == call.tool && (start.digest == call.digest || call.digest.is_none())
                    };
                    assert!(started.iter().any(is_same_call), "{id}/{scenario}: {call:?}");
                }
                _ => {}
            }
        }
    }
    assert!(ends > 50);
}

#[test]
fn a_tool_that_fails_is_distinguished_from_one_that_succeeds() {
    let failed = |id, scenario| {
        hooks(id, scenario).iter().any(|hook| matches!(hook.event, Event::ToolEnd { failed: true, .. }))
    };
    for id in ["claude", "gemini", "opencode"] {
        assert!(failed(id, "tool_fail") && !failed(id, "tool_ok"), "{id}");
    }
    assert!(failed("gemini", "shell_exit_nonzero") && failed("opencode", "shell_exit_nonzero"));
}

#[test]
fn a_command_that_exits_with_an_error_has_failed_though_its_hook_reports_a_success() {
    for id in ["copilot", "grok"] {
        let failures = |scenario| {
            let failed = |hook: &Hook| matches!(hook.event, Event::ToolEnd { failed: true, .. });
            hooks(id, scenario).into_iter().filter(failed).count()
        };
        // The second failure is a file that is missing.
        assert_eq!((failures("tool_ok"), failures("tool_fail")), (0, 2), "{id}");
    }
}

#[test]
fn a_subagents_own_session_is_never_taken_for_the_agents() {
    for (id, scenario) in [("copilot", "subagent"), ("grok", "subagent_and_background")] {
        let hooks = hooks(id, scenario);
        assert!(hooks.iter().all(|hook| hook.session.is_none() || hook.session == hooks[0].session), "{id}");
        let subagent_at = |is_wanted: fn(&Event) -> bool| {
            hooks.iter().find(|hook| is_wanted(&hook.event)).unwrap().subagent.clone().unwrap()
        };
        let started = subagent_at(|event| *event == Event::SubagentStart);
        let ran = subagent_at(|event| matches!(event, Event::ToolStart { call } if call.tool == "Bash"));
        assert_eq!([&ran, &subagent_at(|event| *event == Event::SubagentEnd)], [&started; 2], "{id}");
    }
}

#[test]
fn copilots_patch_is_an_edit_of_the_files_that_it_names() {
    let last = hooks("copilot", "patch").pop().unwrap().event;
    assert!(
        matches!(&last, Event::ToolStart { call } if call.tool == "Edit" && call.summary == "z.txt"),
        "{last:?}"
    );
}

#[test]
fn a_field_that_changes_its_type_breaks_no_translation() {
    for (id, scenario) in scenarios() {
        for payload in payloads(id, &scenario) {
            let keys = payload
                .as_object()
                .unwrap()
                .keys()
                .filter(|key| !["hook_event_name", "hookName", "event", "$1"].contains(&key.as_str()));
            for (key, wrong_type) in
                keys.zip([Value::Null, (-1).into(), vec![0].into(), "é".into()].iter().cycle())
            {
                let mut changed = payload.clone();
                changed[key] = wrong_type.clone();
                assert!(harness::translate(id, &changed, 1).is_some(), "{id}/{scenario}: {key}");
            }
        }
    }
}

#[test]
fn claude_codes_hooks_report_the_size_of_its_context() {
    let events =
        hooks("claude", "tool_ok").into_iter().filter(|hook| ["PreToolUse", "Stop"].contains(&&*hook.name));
    assert_eq!(Vec::from_iter(events.map(|hook| hook.context_size)), [Some(1_000_000); 2]);
}

#[test]
fn a_tool_of_an_mcp_server_has_its_own_station() {
    let gemini = json!({"server_name": "db", "tool_name": "query"});
    for (id, payload) in [
        ("claude", json!({"hook_event_name": "PreToolUse", "tool_name": "mcp__db__query"})),
        (
            "codex",
            payloads("codex", "mcp-tool")
                .into_iter()
                .find(|it| it["hook_event_name"] == "PreToolUse")
                .unwrap(),
        ),
        (
            "gemini",
            json!({"hook_event_name": "BeforeTool", "tool_name": "mcp_db_query", "mcp_context": gemini}),
        ),
        ("opencode", json!({"event": "tool.execute.before", "tool": "db_query", "servers": ["db"]})),
    ] {
        let event = harness::translate(id, &payload, 1).unwrap().event;
        assert!(
            matches!(&event, Event::ToolStart { call } if call.station == Station::Mcp),
            "{id}: {event:?}"
        );
    }
}

#[test]
fn claude_codes_always_is_for_the_session_and_makes_only_the_changes_that_it_names() {
    let rule = json!({"type": "addRules", "behavior": "allow", "rules": [{"toolName": "WebSearch"}]});
    let mut suggestions =
        [rule.clone(), json!({"type": "setMode", "mode": "bypassPermissions"}), json!({"type": "new"})];
    suggestions.iter_mut().for_each(|suggestion| suggestion["destination"] = json!("userSettings"));
    let payload = json!({"hook_event_name": "PermissionRequest", "tool_name": "WebSearch", "permission_suggestions": suggestions});
    let hook = harness::translate("claude", &payload, 1).unwrap();
    let Event::Ask { call, .. } = &hook.event else { panic!("{hook:?}") };
    let always = call.dialog.as_ref().unwrap().always.as_deref();
    assert_eq!(always, Some("every call of WebSearch, for the rest of this session"));

    let reply =
        harness::find("claude").unwrap().reply(&payload, &hook, &HookReply::AllowAlways).json.unwrap();
    let mut expected = rule;
    expected["destination"] = json!("session");
    assert_eq!(reply["hookSpecificOutput"]["decision"]["updatedPermissions"], json!([expected]));
}

#[test]
fn opencodes_question_can_be_answered_only_if_its_plugin_waits() {
    for waits in [json!(true), json!(null)] {
        let payload = json!({"event": "question.asked", "tool": "question", "waits": waits});
        let event = harness::translate("opencode", &payload, 1).unwrap().event;
        let Event::Ask { call, .. } = event else { panic!("{event:?}") };
        assert_eq!(call.dialog.unwrap().why_not.is_some_and(|why| why.contains("restart")), waits.is_null());
    }
}

#[test]
fn what_gemini_quotes_of_a_file_is_only_in_the_diff() {
    let details = json!({"type": "edit", "filePath": "a", "fileDiff": "Index: a\n--- a\n+++ a\n-hunter2\n"});
    let payload =
        json!({"hook_event_name": "Notification", "notification_type": "ToolPermission", "details": details});
    let event = harness::translate("gemini", &payload, 1).unwrap().event;
    let Event::Ask { mut call, .. } = event else { panic!("{event:?}") };
    assert!(call.dialog.as_mut().unwrap().diff.take().unwrap().contains("hunter2"));
    assert!(!format!("{call:?}").contains("hunter2"));
}
