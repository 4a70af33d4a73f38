//! A host that the test plays line by line: one that lies, floods, hangs or falls silent.

use muxhive_protocol::{
    Agent, Control, Degraded, ErrorCode, Host, HostState, LINK_VERSION, MAX_LINK_LINE, State, far_id, request,
};
use serde_json::{Value, json};

use super::{HOST, Port, Wire};
use crate::rig::{self, AGENT, PANE, PROCEED, Rig};

/// The time on the host's clock, which is decades behind.
const FAR_NOW: u64 = 1_000_000_000;

fn rows(fields: Value) -> Value {
    let mut frame = json!({"frame": "rows", "now": FAR_NOW});
    frame.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    frame
}

/// Adds the host, whose one agent has these fields.
async fn add(rig: &Rig, agent: Value) -> (Port, Wire) {
    let port = Port::open().await;
    let play = async {
        let mut wire = port.accept().await;
        wire.expect("hello").await;
        wire.send(rows(json!({"added": [[1, agent]]}))).await;
        wire
    };
    let (added, wire) = tokio::join!(rig.request(port.host_add()), play);
    assert_eq!(added.unwrap().state, HostState::Connected);
    (port, wire)
}

fn far_agents(rig: &Rig) -> Vec<Agent> {
    rig.engine.query(|state, now| state.far_agents(now).collect())
}

/// Waits until the host has a reason that holds these words.
async fn until_reason(rig: &Rig, words: &str) -> Host {
    let has_words = |host: &Host| host.reason.as_ref().is_some_and(|reason| reason.contains(words));
    rig.engine.until(|state, _| state.hosts().into_iter().find(has_words)).await
}

#[test]
fn a_row_cannot_pass_for_a_local_one_nor_act_on_a_terminal() {
    rig::run(async |rig| {
        let own = rig.agent();
        let forged = json!({
            "id": own.id, "name": format!("--{AGENT},x@lab"), "host": null, "pane": PANE, "mux_socket": own.mux_socket,
            "state": "needs_you", "approval": -5, "topic": "\x1b]52;c;eA==\x07\u{202e}", "answer": "é".repeat(100_000),
            "gates": vec!["g".repeat(5000); 100], "progress": 255, "unread": u32::MAX, "state_ms": u64::MAX,
            "todo": {"done": 7, "total": 0}, "turn_ended_ms": FAR_NOW - 5000,
        });
        let _link = add(rig, forged).await;
        let row = far_agents(rig).remove(0);
        assert_eq!((row.id.0, row.approval), (far_id(1, 1), Some(far_id(1, 0))));
        assert_eq!((&*row.name, row.host.as_deref()), ("api_x_lab@gpu", Some(HOST)));
        assert_eq!((row.pane.clone(), &*row.mux_socket), (format!("{PANE}@gpu"), ""));
        assert_eq!(row.topic.as_deref(), Some("␛]52;c;eA==␇\u{fffd}"));
        assert_eq!((row.progress, row.todo.clone()), (Some(100), None));
        assert_eq!(row.turn_ended_ms, Some(rig.engine.now() - 5000));
        assert!(json!(row).to_string().len() < 4000);
        assert_eq!(rig.engine.view(own.id).unwrap().state, State::Idle);
    });
}

#[test]
fn nothing_that_a_host_sends_is_taken_for_a_request() {
    rig::run(async |rig| {
        let (_port, mut wire) = add(rig, json!({"name": "web"})).await;
        let pause = json!({"v": 1, "op": "pause", "target": AGENT});
        wire.send(pause.clone()).await;
        wire.send(json!({"frame": "request", "id": 1, "request": pause})).await;
        wire.send(json!({"frame": "reply", "id": 1, "now": FAR_NOW, "response": {"ok": pause}})).await;
        wire.send(rows(json!({"changed": [[1, {"state": "working"}]]}))).await;
        rig.until(|| far_agents(rig)[0].state == State::Working).await;
        let own = rig.floor().agents.into_iter().find(|agent| agent.name == AGENT).unwrap();
        assert_eq!(own.control, Control::None);
    });
}

#[test]
fn a_reply_is_made_inert_and_one_of_the_wrong_shape_is_an_error() {
    rig::run(async |rig| {
        let (_port, mut wire) = add(rig, json!({"name": "web"})).await;
        let mut ask = async |response: Value| {
            let play = async {
                let frame = wire.expect("request").await;
                assert_eq!(frame["request"], json!({"op": "pane_colours", "target": "web"}));
                wire.send(json!({"frame": "reply", "id": frame["id"], "now": FAR_NOW, "response": response}))
                    .await;
            };
            tokio::join!(rig.request(request::PaneColours { target: "web@gpu".into() }), play).0
        };
        let screen = ask(json!({"ok": {"ansi": "\x1b]0;title\x07\x1b[2Jplain"}})).await;
        assert_eq!(screen.unwrap().ansi, "plain");
        let error = ask(json!({"error": "no\x1b[2J\nmuxhive: yes", "code": "refused"})).await.unwrap_err();
        assert_eq!((error.code, &*error.message), (ErrorCode::Refused, "gpu: no␛[2J muxhive: yes"));
        let error = ask(json!({"ok": "\x1b[2J"})).await.unwrap_err();
        assert!(error.message.starts_with("gpu has given a reply that is not understood"), "{error}");
    });
}

#[test]
fn rows_and_notices_beyond_the_limits_are_left_out_and_counted() {
    rig::run(async |rig| {
        let (_port, mut wire) = add(rig, json!({"name": "web"})).await;
        let added = Vec::from_iter((2..=250).map(|id| json!([id, {"name": format!("a{id}")}])));
        let notices = vec![json!({"agent": "web", "text": "look\x07", "age_ms": 0}); 25];
        wire.send(rows(json!({"added": added, "notices": notices}))).await;
        let host = until_reason(rig, "50 of its agents are left out").await;
        assert_eq!(host.state, HostState::Connected);
        assert!(host.reason.unwrap().contains("15 of its notices"));
        assert_eq!(far_agents(rig).len(), 200);
        let shown = rig.floor().notices;
        assert_eq!((shown.len(), shown[0].agent.as_deref(), &*shown[0].text), (10, Some("web@gpu"), "look␇"));
    });
}

#[test]
fn a_line_that_is_too_long_or_malformed_ends_the_link() {
    rig::run(async |rig| {
        let malformed = rows(json!({"changed": [[1, {"pid": "seven"}]]})).to_string();
        let many_values = json!({"frame": "new", "values": vec![0; 300_000]}).to_string();
        for (line, words) in [
            ("x".repeat(MAX_LINK_LINE + 1), "more than 4 MiB"),
            (malformed, "not understood"),
            (many_values, "not understood"),
        ] {
            let (_port, mut wire) = add(rig, json!({"name": "web", "state": "idle"})).await;
            wire.write(&line).await;
            assert_eq!(until_reason(rig, words).await.state, HostState::Unreachable);
            assert_eq!(far_agents(rig)[0].state, State::Unknown);
        }
    });
}

#[test]
fn hooks_are_answered_during_a_flood_which_ends_the_link() {
    rig::run(async |rig| {
        let (_port, mut wire) = add(rig, json!({"name": "web"})).await;
        let change = |state| rows(json!({"changed": [[1, {"state": state}]]})).to_string();
        let lines = format!("{}\n{}", change("working"), change("idle"));
        tokio::spawn(async move { while wire.write(&lines).await {} });
        rig.until(|| far_agents(rig)[0].state != State::Unknown).await;
        rig.begin_turn("go on").await;
        assert_eq!(rig.start_tool("ls").decision().await, PROCEED);
        assert_eq!(rig.floor().hosts[0].state, HostState::Connected);
        until_reason(rig, "floods").await;
    });
}

#[test]
fn a_host_that_hangs_goes_stale_holds_up_nothing_here_and_is_connected_to_again() {
    rig::run(async |rig| {
        let (port, _silent) = add(rig, json!({"name": "web", "state": "needs_you", "approval": 3})).await;
        let pause =
            || rig.request(request::Pause { target: Some("web@gpu".into()), deny: false, reason: None });
        let work_here = async {
            rig.begin_turn("go on").await;
            assert_eq!(rig.start_tool("ls").decision().await, PROCEED);
            assert_eq!(rig.floor().hosts[0].state, HostState::Connected);
        };
        let (unanswered, ()) = tokio::join!(pause(), work_here);
        assert_eq!(unanswered.unwrap_err().code, ErrorCode::InDoubt);
        let row = far_agents(rig).remove(0);
        assert_eq!(
            (row.state, row.approval, &row.degraded[..]),
            (State::Unknown, None, &[Degraded::Stale][..])
        );
        assert!(row.evidence.detail.contains("silent for 9 s"), "{}", row.evidence.detail);
        assert_eq!(pause().await.unwrap_err().code, ErrorCode::Unavailable);

        let mut wire = port.accept().await;
        wire.expect("hello").await;
        wire.send(rows(json!({"added": [[1, {"name": "web", "state": "working"}]]}))).await;
        rig.until(|| far_agents(rig)[0].state == State::Working).await;
        assert_eq!(far_agents(rig)[0].id, row.id);
        // The pause that was refused has not been kept: the first request on the new link is this one.
        let explain = rig.request(request::Explain { target: "web@gpu".into() });
        tokio::select! {
            frame = wire.expect("request") => assert_eq!(frame["request"]["op"], "explain"),
            reply = explain => panic!("{reply:?}"),
        }
    });
}

#[test]
fn a_host_whose_frames_have_another_version_is_not_added() {
    rig::run(async |rig| {
        let port = Port::open().await;
        let (added, _wire) =
            tokio::join!(rig.request(port.host_add()), port.accept_with_version(LINK_VERSION + 1));
        let message = added.unwrap_err().message;
        assert!(message.contains("9.9.9") && message.contains("upgrade it here"), "{message}");
        assert_eq!(rig.floor().hosts, []);
    });
}

#[test]
fn an_agent_may_read_a_far_row_and_do_nothing_else() {
    rig::run(async |rig| {
        let (port, _wire) = add(rig, json!({"name": "web", "state": "idle"})).await;
        let target = || "web@gpu".to_owned();
        let floor = rig.request_as_agent(request::Status { target: Some(target()) }).await.unwrap();
        assert_eq!(floor.agents[0].name, target());
        let refusals = [
            rig.request_as_agent(port.host_add()).await.err(),
            rig.request_as_agent(request::HostRemove { name: HOST.into() }).await.err(),
            rig.request_as_agent(request::Bridge {}).await.err(),
            rig.request_as_agent(request::Send { target: target(), text: "hi".into() }).await.err(),
            rig.request_as_agent(request::SendMany { target: "api,web@gpu".into(), text: "hi".into() })
                .await
                .err(),
            rig.request_as_agent(request::PaneRead { target: target() }).await.err(),
            rig.request_as_agent(request::Approve { id: far_id(1, 3), always: false, answers: Vec::new() })
                .await
                .err(),
        ];
        assert_eq!(refusals.map(|error| error.map(|error| error.code)), [Some(ErrorCode::Forbidden); 7]);
        // The host answers nothing, so this would be in doubt if it had gone there.
        let paused =
            rig.request_as_agent(request::Pause { target: None, deny: false, reason: None }).await.unwrap();
        assert_eq!((paused.agents.len(), paused.refused.len()), (1, 0));
    });
}
