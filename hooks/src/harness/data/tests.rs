//! Tests of the format, most of them on the example in its manual.

use muxhive_protocol::{Call, Event, FailureCause, Hook, HookReply};
use serde_json::{Value, json};

use super::condition::Condition;
use super::template::Template;
use super::{Data, Output};
use crate::harness::{built_in, load};

/// Returns the example of the manual with `changes` laid over it.
fn compile(changes: &str) -> Result<Data, String> {
    let manual = include_str!("../../../../docs/harness-files.md");
    let example = manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap();
    let hooks = [example, changes].map(|text| text.parse::<toml::Table>().unwrap().remove("hooks"));
    load::compile("acme", &Vec::from_iter(hooks.into_iter().flatten())).map_err(|error| error.to_string())
}

fn translate(changes: &str, payload: &Value) -> Hook {
    compile(changes).unwrap().translate("acme", payload, 1).unwrap()
}

fn call(changes: &str, name: &str, arguments: Value) -> Call {
    match translate(changes, &json!({"event": "before_tool", "call": {"name": name, "args": arguments}}))
        .event
    {
        Event::ToolStart { call } => call,
        other => panic!("{other:?}"),
    }
}

fn reply(changes: &str, event: &str, decision: &HookReply) -> Output {
    let payload = json!({"event": event});
    compile(changes).unwrap().reply(&payload, &translate(changes, &payload), decision)
}

#[test]
fn every_built_in_harness_passes_the_checks_of_a_persons_own() {
    for built_in in built_in::ALL.iter().filter(|built_in| built_in.hooks.is_some()) {
        load::compile(built_in.id, &[]).unwrap_or_else(|error| panic!("{}: {error}", built_in.id));
    }
}

#[test]
fn each_kind_of_placeholder_is_filled() {
    let root =
        json!({"a": {"b": [{"c": 1}, {"c": 2}]}, "empty": "", "n": 7, "text": "{\"k\": \"v\"}", "$1": "go"});
    for (template, expected) in [
        ("{a.b.1.c}", json!(2)),
        ("{a.b.*.c}", json!([1, 2])),
        ("{missing|empty|n}", json!(7)),
        ("{n + n - a.b.0.c}", json!(13)),
        ("{a.b.0.c - n}", json!(0)),
        ("{missing + n}", Value::Null),
        ("{text:json.k}", json!("v")),
        ("{$1}", json!("go")),
        ("{$CARGO_PKG_NAME}", json!("muxhive-hooks")),
        ("{{é{n}}}", json!("{é7}")),
    ] {
        assert_eq!(*Template::try_from(template.to_owned()).unwrap().value(&root), expected, "{template}");
    }
}

#[test]
fn each_kind_of_test_holds_or_fails() {
    let root = json!({"kind": "edit", "same": "edit", "code": 1, "empty": ""});
    for (condition, holds) in [
        (json!({"kind": "edit", "code": 1}), true),
        (json!({"kind": "edit", "code": 0}), false),
        (json!([{"code": 0}, {"kind": ["write", "{same}"]}]), true),
        (json!({"kind": {"prefix": "e", "suffix": "t", "contains": "di"}}), true),
        (json!({"empty": {"present": true}}), false),
        (json!({"missing": {"not": 0}}), true),
        (json!({"missing": {"present": true, "not": 0}}), false),
    ] {
        assert_eq!(Condition::try_from(condition.clone()).unwrap().holds(&root), holds, "{condition}");
    }
}

#[test]
fn the_first_rule_that_holds_says_what_an_event_is() {
    let event = |payload| translate("", &payload).event;
    let failed = event(json!({"event": "done", "error": "429 Too Many Requests"}));
    assert!(matches!(failed, Event::TurnFailed { cause: FailureCause::Limit, .. }));
    let ended = event(json!({"event": "done", "text": [{"text": "a"}, "b"]}));
    assert!(matches!(ended, Event::TurnEnd { answer: Some(answer), .. } if answer == "a\nb"));
    assert!(matches!(event(json!({"event": "new"})), Event::Other));
    assert!(compile("").unwrap().translate("acme", &json!({"session": "s1"}), 1).is_none());
}

#[test]
fn a_gate_sees_a_command_in_whichever_shape_it_comes() {
    let gate: crate::gate::Gate = "Bash(git push:*)".parse().unwrap();
    for arguments in [
        json!({"script": "git push"}),
        json!("{\"script\": \"git push\"}"),
        json!({"script": ["ls", "git push"]}),
        json!({"script": [{"command": "git", "args": ["push"]}]}),
    ] {
        assert!(gate.matches(&call("", "sh", arguments.clone()), None), "{arguments}");
    }
    assert!(!gate.matches(&call("", "sh", json!({"script": "git status"})), None));
}

#[test]
fn a_separator_splits_only_the_names_that_are_not_listed() {
    let changes = "[hooks]\nmcp_separator = '_'\ntools.Read = 'read_file'";
    assert_eq!(call(changes, "db_run_query", json!({})).tool, "mcp__db__run_query");
    assert_eq!(call(changes, "read_file", json!({})).tool, "Read");
}

#[test]
fn a_decision_gets_the_reply_of_its_event() {
    let reason = || "no \"{way}\"".to_owned();
    let refusal = Output { stderr: Some(reason()), exit: 2, ..Output::default() };
    assert_eq!(reply("", "before_tool", &HookReply::Deny { reason: reason() }), refusal);
    assert_eq!(reply("", "before_tool", &HookReply::Halt { reason: reason() }), refusal);
    let denial = reply("", "confirm", &HookReply::Deny { reason: reason() });
    assert_eq!(denial, json!({"approved": false, "why": reason()}).into());
    let steer = HookReply::Proceed { context: Some("left".into()) };
    assert_eq!(reply("", "prompt", &steer), json!({"note": "left"}).into());
    assert_eq!(reply("", "done", &steer), Output::default());
    assert_eq!(reply("hooks.replies.proceed.json = {}", "done", &steer), json!({}).into());
}

#[test]
fn a_dialog_offers_no_answer_that_no_reply_could_give() {
    let why_not = |changes| match translate(changes, &json!({"event": "confirm"})).event {
        Event::Ask { call, .. } => call.dialog.unwrap().why_not,
        other => panic!("{other:?}"),
    };
    assert_eq!(why_not(""), None);
    assert!(why_not("hooks.replies.allow = false").is_some());
}

#[test]
fn a_harness_that_is_like_another_takes_its_events_and_not_its_installation() {
    let table = "like = 'claude'\nevents.Stop = false".parse::<toml::Table>().unwrap();
    let fork = load::compile("fork", &[table.into()]).unwrap();
    let event = |name| fork.translate("fork", &json!({"hook_event_name": name}), 1).unwrap().event;
    assert!(matches!((event("SessionEnd"), event("Stop")), (Event::SessionEnd, Event::Other)));
    assert!(fork.install.is_none() && fork.code.is_none());
}

#[test]
fn a_mistake_is_named() {
    for (changes, named) in [
        ("hooks.events.start = { is = 'begin' }", "session_start"),
        ("hooks.events.start = { text = '{a}' }", "needs `is`"),
        ("hooks.events.start = [{ is = 'other' }, { is = 'prompt' }]", "must be the last"),
        ("hooks.events.start = { is = 'other', when.a.b = 1 }", "quote a path"),
        ("hooks.fields.cwd = '{cwd'", "stray brace"),
        ("hooks.fields.folder = '{cwd}'", "unknown field `folder`"),
        ("hooks.tools.Shell = 'sh'", "there are: Bash"),
        ("hooks.replies.deny = false", "no tool could be refused"),
        ("hooks.replies.allow = { exit = 1 }", "only `deny` and `halt`"),
        ("hooks.replies.context = { stdout = '{reason}' }", "stands for nothing"),
        ("hooks.replies.allow = { on = 'confrim' }", "not in [hooks.events]"),
        ("hooks.before_tool = 'prompt'", "tool_start"),
        (
            "[hooks.install]\nfolder = ['~/a']\nfiles = []\nevents = ['before_tool', 'confirm']\nheld = ['confirm']",
            "a pause would outlast",
        ),
        ("hooks.like = 'shell'", "no built-in harness with hooks"),
    ] {
        let error = compile(changes).err().unwrap_or_default();
        assert!(error.contains(named), "{changes}: {error}");
    }
}
