//! Hosts that hang or flood, while the near agent's hooks, light and messages go on.

use std::fs;

use muxhive_protocol::{
    AgentId, BRIDGE_MARKER, Control, FarHello, Frame, LINK_VERSION, MessageState, Notice, RowChanges, State,
    ToFar, ToNear, request,
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::{assert_refused, await_connected, await_state, listed_host};
use crate::benchmark::stand_ins::{self, StandIn};
use crate::rig::{Host, MuxKind, REST, Rig, signal, step, until};

/// What a host sends without end, once it has said hello.
#[derive(Clone, Copy, Debug)]
pub enum Flood {
    SmallChanges,
    /// Thousands of rows, and notices, all with text that would act on a terminal or in tmux.
    RowsAndNotices,
    /// Requests, as a client would make them and as a near side would.
    Requests,
    OneEndlessLine,
}

pub const FLOODS: [Flood; 4] =
    [Flood::SmallChanges, Flood::RowsAndNotices, Flood::Requests, Flood::OneEndlessLine];

const ACTIVE_TEXT: &str = "\x1b]0;title\x07\x1b[2J#(touch /home/dev/expanded)";

/// Returns what a bridge of this link version prints first, for a floor with one row.
pub(super) fn greeting(link: u32) -> String {
    let hello =
        ToNear::Hello(FarHello { link, version: "99.0.0".into(), instance: 1, ..FarHello::default() });
    let rows = RowChanges { added: vec![row(0, json!({"name": "loud", "state": "idle"}))], ..no_changes() };
    format!("\n{BRIDGE_MARKER}\n{}{}", line(&hello), line(&ToNear::Rows(rows)))
}

fn line(frame: &impl serde::Serialize) -> String {
    serde_json::to_string(frame).unwrap() + "\n"
}

fn no_changes() -> RowChanges {
    RowChanges { now: muxhive_os::now(), ..RowChanges::default() }
}

fn row(id: i64, fields: Value) -> (AgentId, serde_json::Map<String, Value>) {
    (AgentId(id), serde_json::from_value(fields).unwrap())
}

impl Flood {
    /// Returns the text that is sent again and again.
    fn text(self) -> String {
        let change =
            |n| RowChanges { changed: vec![row(0, json!({"log": format!("line {n}")}))], ..no_changes() };
        match self {
            Self::SmallChanges => (0..1000).map(|n| line(&ToNear::Rows(change(n)))).collect(),
            Self::RowsAndNotices => {
                let fields = |id| json!({"name": format!("{id}{ACTIVE_TEXT}"), "state": "needs_you", "topic": ACTIVE_TEXT});
                let added = (1..3000).map(|id| row(id, fields(id))).collect();
                let notices = vec![Notice { agent: None, text: ACTIVE_TEXT.into(), age_ms: 0 }; 100];
                line(&ToNear::Rows(RowChanges { added, notices, ..no_changes() }))
            }
            Self::Requests => {
                let frame = Frame::new(request::QueueHold { target: Some("a0".into()) }, Vec::new());
                let as_near = ToFar::Request { id: 1, request: json!(frame.request), key: None };
                (line(&frame) + &line(&as_near)).repeat(500)
            }
            Self::OneEndlessLine => "x".repeat(100_000),
        }
    }
}

/// Adds a host, over the real ssh, whose bridge is replaced by a script that floods.
pub fn add_flooding_host(rig: &Rig, host: &Host, flood: Flood) {
    fs::write(host.home.join("greeting"), greeting(LINK_VERSION)).unwrap();
    fs::write(host.home.join("flood"), flood.text()).unwrap();
    fs::write(host.home.join("bridge.sh"), "cat greeting; read hello; while cat flood; do :; done").unwrap();
    rig.muxhive.ok(&["host", "add", &host.name, "--", "ssh", &host.name, "sh", "bridge.sh"]);
}

pub fn stop_nothing_here() {
    let (rig, mut near) = (stand_ins::start_rig(MuxKind::Tmux), Vec::new());
    crate::rig::write_file(".config/muxhive/config.toml", "");
    stand_ins::grow(&rig, &mut near, 1);
    rig.up();
    stand_ins::warm_up(&rig, &mut near);
    let (near, sidecar) = (&mut near[0], rig.muxhive.sidecar_pid());
    let host = Host::start("bad").with_tmux();
    let _far = stand_ins::start_on(&host, 1);

    step("the far sidecar hangs, with a request unanswered");
    rig.muxhive.ok(&["host", "add", "bad"]);
    let far_sidecar = host.muxhive.sidecar_pid();
    signal(far_sidecar, Signal::SIGSTOP);
    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| assert_refused(&rig.muxhive, &["history", "a0@bad"], &["bad"]));
        take_a_turn(&rig, near);
        assert!(!waiting.is_finished(), "the turn here has waited for the host");
    });
    await_state(&rig, "a0@bad", &[State::Unknown]);
    take_a_turn(&rig, near);
    signal(far_sidecar, Signal::SIGCONT);
    await_connected(&rig, "bad");
    await_state(&rig, "a0@bad", REST);
    rig.muxhive.ok(&["host", "remove", "bad"]);

    for flood in FLOODS {
        step(&format!("a flood: {flood:?}"));
        add_flooding_host(&rig, &host, flood);
        take_a_turn(&rig, near);
        let cause = if matches!(flood, Flood::OneEndlessLine) { "a line of more than" } else { "floods" };
        until("the host to be cut off", || listed_host(&rig, "bad")["reason"].to_string().contains(cause));
        let (json, text) = (rig.muxhive.ok(&["status", "--json"]), rig.muxhive.ok(&["status"]));
        assert!(!json.contains("\\u001b") && !text.contains('\x1b'), "a host's text is not inert");
        assert!(rig.muxhive.agents().len() < 1000, "every row is kept");
        rig.muxhive.ok(&["host", "remove", "bad"]);
    }
    assert!(!std::path::Path::new("/home/dev/expanded").exists(), "tmux has run a host's text");
    assert_eq!(rig.muxhive.sidecar_pid(), sidecar);
}

/// Checks that the near agent's hooks are answered, that its light follows them, and that it gets a message.
fn take_a_turn(rig: &Rig, near: &mut StandIn) {
    near.set_working(true);
    await_state(rig, "a0", &[State::Working]);
    near.set_working(false);
    assert_eq!(await_state(rig, "a0", REST).control, Control::None);
    let message = rig.muxhive.send("a0", "go on");
    let state = || rig.muxhive.json::<muxhive_protocol::Messages>(&["queue", "list", "a0"]).messages;
    until("the receipt", || {
        state().iter().any(|now| now.id == message.id && now.state == MessageState::Delivered)
    });
}
