//! The JSON on the socket, and who may make each request.

use std::collections::BTreeSet;

use muxhive_protocol::Access::{self, Anyone, Handler, Operator};
use muxhive_protocol::{Event, Frame, HiveCall, Hook, Request, Response, error, request};
use serde_json::{Value, from_value, json};

/// Who may make each request. `Handler` leaves that to the request's handler, and the text in `Operator` names
/// the action in the refusal that an agent gets.
const REQUESTS: &[(Access, &str)] = &[
    (Anyone, "ping hook up health status watch wait explain record tape send await queue_list queue_hold"),
    (Anyone, "schedule_list gate approvals usage log unread pane_tree pane_read pane_colours"),
    (Anyone, "history send_many wait_many handoff"),
    (Handler, "next name report send_command queue_cancel queue_retry schedule_add schedule_remove"),
    (Handler, "pause halt notify shortcut"),
    (Anyone, "lanes host_list"),
    (Operator("add a host"), "host_add"),
    (Operator("remove a host"), "host_remove"),
    (Operator("open a bridge"), "bridge"),
    (Anyone, "diff worktree_list"),
    (Handler, "check"),
    (Operator("undo a turn"), "undo"),
    (Operator("merge a branch"), "merge"),
    (Operator("send a failure to an agent"), "send_failure"),
    (Operator("remove a worktree"), "worktree_remove worktree_prune"),
    (Operator("allow a repository's commands"), "worktree_allow"),
    (Operator("stop an agent"), "stop"),
    (Operator("put an agent to sleep"), "sleep"),
    (Operator("wake an agent without a message"), "wake"),
    (Operator("restart an agent"), "restart"),
    (Anyone, "resources"),
    (Operator("switch the sidebar"), "sidebar"),
    (Operator("take muxhive down"), "down"),
    (Operator("uninstall muxhive"), "uninstall"),
    (Operator("move the focus"), "jump pane_focus"),
    (Operator("attach to a pane"), "attach reveal"),
    (Operator("adopt a pane"), "adopt"),
    (Operator("reorder a queue"), "queue_first"),
    (Operator("force a message"), "queue_force"),
    (Operator("release a queue"), "queue_release"),
    (Operator("resume an agent"), "resume"),
    (Operator("lift a gate"), "ungate"),
    (Operator("allow a refused command"), "allow"),
    (Operator("steer an agent"), "steer"),
    (Operator("set a goal"), "goal"),
    (Anyone, "quota"),
    (Operator("have an agent go on after a limit"), "quota_resume"),
    (Operator("see or set a budget"), "budget"),
    (Operator("answer a permission request"), "approve deny"),
    (Operator("snooze an agent"), "snooze"),
    (Operator("mark an agent as read"), "mark_read"),
    (Operator("split a pane"), "pane_split"),
    (Operator("close a pane"), "pane_close"),
    (Operator("type into a pane"), "pane_type"),
];

const HIVE_CALLS: &[(Access, &str)] = &[
    (Anyone, "roster mail_list mail_read mail_page task_list task_show board board_set"),
    (Anyone, "memory_add memory_list memory_search"),
    (Handler, "join spawn mail_send mail_reply ask task_add task_claim task_change memory_forget"),
    (Operator("take a member out of the hive"), "leave"),
    (Operator("restore agents"), "restore"),
];

/// Reads a request from a frame that has every field that any request needs.
fn parse(op: &str, call: &str) -> Request {
    let frame = json!({
        "v": 1, "op": op, "call": call, "hook": Hook::new("claude", "SessionEnd", 0, Event::SessionEnd),
        "target": "api", "states": [], "name": "web", "harness": "claude", "text": "hi", "id": 1, "reply": true,
        "every_seconds": 5, "gate": "Bash", "days": 1, "limit": 1, "seconds": 1, "shortcut": "next", "keys": "y",
        "from": "api", "to": "api", "body": "hi", "title": "work", "change": "cancel", "entry": "plan", "words": "plan",
        "cwd": "/",
    });
    from_value::<Frame>(frame).unwrap_or_else(|error| panic!("{op} {call}: {error}")).request
}

/// Returns the names of an enum's variants, which serde's error lists when it is given an unknown one.
fn variants<T: serde::de::DeserializeOwned>(tag: &str) -> BTreeSet<String> {
    let error = from_value::<T>(json!({tag: "?"})).err().unwrap().to_string();
    error.split('`').skip(3).step_by(2).map(str::to_owned).collect()
}

fn access_by_name(table: &[(Access, &'static str)]) -> Vec<(Access, &'static str)> {
    table.iter().flat_map(|(access, names)| names.split(' ').map(|name| (*access, name))).collect()
}

#[test]
fn every_request_has_the_access_in_the_table() {
    let mut unlisted = variants::<Request>("op");
    for (access, op) in access_by_name(REQUESTS) {
        assert_eq!(parse(op, "").access(), access, "{op}");
        assert!(unlisted.remove(op), "{op}");
    }
    // The access of `hive` depends on its call, which `HIVE_CALLS` lists.
    assert_eq!(Vec::from_iter(unlisted), ["hive"]);
}

#[test]
fn every_hive_call_has_the_access_in_the_table() {
    let mut unlisted = variants::<HiveCall>("call");
    for (access, call) in access_by_name(HIVE_CALLS) {
        assert_eq!(parse("hive", call).access(), access, "{call}");
        assert!(unlisted.remove(call), "{call}");
    }
    assert_eq!(unlisted, BTreeSet::new());
}

#[test]
fn a_frame_is_one_flat_object() {
    assert_eq!(json!(Frame::new(request::Ping {}, Vec::new())), json!({"v": 1, "places": [], "op": "ping"}));
    assert_eq!(
        json!(Frame::new(request::hive::TaskShow { id: 7 }, Vec::new())),
        json!({
            "v": 1, "places": [], "op": "hive", "key": null, "session": null, "from_agent": false,
            "call": "task_show", "id": 7,
        })
    );
}

#[test]
fn a_response_is_a_reply_or_a_message_with_its_code() {
    let responses = [
        (Response::Ok(Value::Null), json!({"ok": null})),
        (Response::Error(error!(NotFound, "no api")), json!({"error": "no api", "code": "not_found"})),
    ];
    for (response, line) in responses {
        assert_eq!(json!(response), line);
        assert_eq!(from_value::<Response>(line).unwrap(), response);
    }
    assert!(from_value::<Response>(json!({})).is_err());
}

#[test]
fn an_error_with_no_code_reads_as_failed() {
    assert_eq!(
        from_value::<Response>(json!({"error": "no"})).unwrap(),
        Response::Error(error!(Failed, "no"))
    );
}
