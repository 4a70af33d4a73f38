//! Two real sidecars: the rig is the host, and a second one, whose clock is three hours ahead, adds it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use muxhive_daemon::Features;
use muxhive_engine::{Caller, Engine, System};
use muxhive_hooks::harness;
use muxhive_hooks::profiles::Profiles;
use muxhive_mux::Mux;
use muxhive_protocol::{
    Agent, Control, Error, ErrorCode, HookReply, HostState, Message, MessageState, Millis, MuxKind,
    Operation, Place, State, request, split_far_id,
};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, DuplexStream, Lines, ReadHalf, WriteHalf};
use tokio::sync::watch;

use super::Port;
use crate::rig::{self, AGENT, ENTER, HARNESS, Rig, Screen, paste};

const TARGET: &str = "api@gpu";

/// How far the near clock is ahead of the host's.
const AHEAD_MS: Millis = 3 * 3_600_000;

/// A machine with no multiplexer, whose clock follows the host's.
struct Laptop(Arc<Engine>);

impl System for Laptop {
    fn now(&self) -> Millis {
        self.0.now() + AHEAD_MS
    }

    fn connect(&self, _: MuxKind, _: &Path) -> anyhow::Result<Arc<dyn Mux>> {
        anyhow::bail!("the laptop has no multiplexer")
    }
}

fn operator(engine: &Arc<Engine>) -> Caller {
    Caller::operator(engine.clone(), Place { mux: MuxKind::Tmux, socket: String::new(), pane: None })
}

/// The host's side of a connection that was cut, with the line that was lost in the cut.
struct Cut {
    line: String,
    from_host: Lines<BufReader<ReadHalf<DuplexStream>>>,
    to_host: WriteHalf<DuplexStream>,
}

/// What the test does to the network between the two.
#[derive(Default)]
struct Network {
    /// The connection is cut in place of the next line that holds this text.
    cut_at: Mutex<Option<&'static str>>,
    last_cut: Mutex<Option<Cut>>,
    /// Whether a new connection has to wait.
    is_down: watch::Sender<bool>,
}

impl Network {
    /// Joins each connection at the port to the host's sidecar.
    async fn relay(self: Arc<Self>, port: Port, host: Arc<Features>) {
        loop {
            self.is_down.subscribe().wait_for(|is_down| !is_down).await.unwrap();
            let mut wire = port.accept().await;
            let (ours, theirs) = tokio::io::duplex(1 << 16);
            let host = host.clone();
            tokio::spawn(async move {
                let (reader, writer) = tokio::io::split(theirs);
                muxhive_daemon::serve_bridge(&host, operator(&host.engine), (BufReader::new(reader), writer))
                    .await;
            });
            let (from_host, mut to_host) = tokio::io::split(ours);
            let mut from_host = BufReader::new(from_host).lines();
            loop {
                let (line, is_for_host) = tokio::select! {
                    line = wire.lines.next_line() => (line, true),
                    line = from_host.next_line() => (line, false),
                };
                let Ok(Some(line)) = line else { break };
                if self.cut_at.lock().unwrap().take_if(|text| line.contains(*text)).is_some() {
                    *self.last_cut.lock().unwrap() = Some(Cut { line, from_host, to_host });
                    break;
                }
                match is_for_host {
                    true => to_host.write_all(format!("{line}\n").as_bytes()).await.unwrap(),
                    false => _ = wire.write(&line).await,
                }
            }
        }
    }
}

/// The sidecar that has added the rig as its host.
struct Near {
    features: Features,
    network: Arc<Network>,
}

impl Near {
    async fn start(rig: &Rig) -> Self {
        let db = muxhive_store::open(":memory:".as_ref()).unwrap();
        let engine = Engine::restore(db, Profiles::load(None), Arc::new(Laptop(rig.engine.clone()))).unwrap();
        let near = Self { features: Features::load(engine).await.unwrap(), network: Arc::default() };
        let port = Port::open().await;
        let add = port.host_add();
        tokio::spawn(near.network.clone().relay(port, rig.features.clone()));
        near.request(add).await.unwrap();
        near
    }

    async fn request<Op: Operation>(&self, operation: Op) -> Result<Op::Reply, Error> {
        let caller = operator(&self.features.engine);
        let response = muxhive_daemon::answer(&self.features, &caller, operation.into()).await;
        Result::<Value, Error>::from(response).map(|reply| serde_json::from_value(reply).unwrap())
    }

    async fn send(&self, text: &str) -> Result<Message, Error> {
        self.request(request::Send { target: TARGET.into(), text: text.into() }).await
    }

    fn row(&self) -> Agent {
        self.features.engine.query(|state, now| state.far_agent(TARGET, now)).unwrap()
    }

    fn cut_at(&self, text: &'static str) {
        *self.network.cut_at.lock().unwrap() = Some(text);
    }

    /// Returns the text of the first notice, once there is one.
    async fn notice(&self) -> (Option<String>, String) {
        let notice = self.features.engine.until(|state, now| state.notices(now).pop()).await;
        (notice.agent, notice.text)
    }
}

/// Returns the texts in the host's own queue.
async fn queued(rig: &Rig) -> Vec<String> {
    let messages = rig.request(request::QueueList { target: None }).await.unwrap().messages;
    messages.into_iter().map(|message| message.text).collect()
}

async fn hold_queue(rig: &Rig) {
    rig.request(request::QueueHold { target: None }).await.unwrap();
}

#[test]
fn a_message_for_a_far_agent_is_typed_there_once_and_its_receipt_and_answer_come_back() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        assert_eq!((near.row().state, near.row().state_ms), (State::Idle, rig.agent().state_ms));
        let sent = near.send("run the tests").await.unwrap();
        assert_eq!((&*sent.to, sent.queued_at), (TARGET, near.features.engine.now()));
        assert_eq!(split_far_id(sent.id.0), Some((1, 1)));
        assert_eq!(near.row().queued, 1);
        rig.until(|| rig.writes().len() == 2).await;
        assert_eq!(rig.writes(), [paste("run the tests"), ENTER.into()]);

        // The wait for the answer outlasts a cut.
        near.cut_at("\"op\":\"await\"");
        let work = async {
            rig.begin_turn("run the tests").await;
            rig.until(|| near.row().state == State::Working).await;
            rig.end_turn("all pass").await;
            rig.advance(muxhive_core::light::SETTLE_MS).await;
        };
        let (ended, ()) = tokio::join!(near.request(request::Await { id: sent.id, reply: true }), work);
        let ended = ended.unwrap();
        assert_eq!((ended.state, ended.reply.as_deref()), (MessageState::Delivered, Some("all pass")));
        let history = request::History { target: None, seconds: None, grep: None, limit: 9, max_chars: None };
        let turn = near.request(history).await.unwrap().turns.remove(0);
        assert_eq!((&*turn.agent, turn.ended_ms), (TARGET, rig.agent().turn_ended_ms.unwrap() + AHEAD_MS));
    });
}

#[test]
fn a_far_agent_is_paused_alone_or_with_all_and_a_host_that_is_cut_off_is_named() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        let pause = |target: Option<&str>| {
            near.request(request::Pause { target: target.map(str::to_owned), deny: false, reason: None })
        };
        for target in [Some(TARGET), Some("@all"), None] {
            assert_eq!(pause(target).await.unwrap().agents[0].name, TARGET);
            assert_eq!([near.row().control, rig.agent().control], [Control::Paused; 2]);
            near.request(request::Resume { target: None }).await.unwrap();
            assert_eq!([near.row().control, rig.agent().control], [Control::None; 2]);
        }
        for wrong in ["api@gpu,nobody", "api@gpu,nobody@gpu", "api@gpu,api@lab"] {
            assert_eq!(pause(Some(wrong)).await.unwrap_err().code, ErrorCode::NotFound, "{wrong}");
        }

        near.network.is_down.send_replace(true);
        near.cut_at("\"op\":\"pause\"");
        assert_eq!(pause(Some(TARGET)).await.unwrap_err().code, ErrorCode::InDoubt);
        assert_eq!(pause(Some(TARGET)).await.unwrap_err().code, ErrorCode::Unavailable);
        assert!(pause(None).await.unwrap().refused[0].starts_with("gpu is not reached"));
        near.network.is_down.send_replace(false);
        near.features
            .engine
            .until(|state, _| (state.hosts()[0].state == HostState::Connected).then_some(()))
            .await;
        assert_eq!(rig.agent().control, Control::None);
    });
}

#[test]
fn every_queue_is_held_and_every_schedule_listed_and_a_name_without_its_host_is_pointed_out() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        assert_eq!(near.request(request::QueueHold { target: None }).await.unwrap().agents[0].name, TARGET);
        assert_eq!(near.send("hello").await.unwrap().state, MessageState::Queued);
        assert_eq!(queued(rig).await, ["hello"]);
        let recurrence = muxhive_protocol::Recurrence::EverySeconds(3600);
        let add =
            request::ScheduleAdd { target: TARGET.into(), text: "go".into(), command: false, recurrence };
        near.request(add).await.unwrap();
        assert_eq!(
            near.request(request::ScheduleList { target: None }).await.unwrap().schedules[0].to,
            TARGET
        );
        let astray = near.request(request::Send { target: "api".into(), text: "hello".into() }).await;
        assert!(astray.unwrap_err().message.ends_with("did you mean \"api@gpu\"?"));
    });
}

#[test]
fn a_far_request_is_listed_and_approved_by_its_id() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        let payload = json!({"hook_event_name": "PermissionRequest", "tool_name": "Bash", "tool_input": {"command": "ls"}});
        rig.begin_turn("go on").await;
        rig.pane().screen = Screen::Dialog;
        let shim =
            rig.send_hook("PermissionRequest", harness::translate(HARNESS, &payload, 0).unwrap().event);
        rig.until(|| near.row().approval.is_some()).await;
        let listed = near.request(request::Approvals { target: None }).await.unwrap().approvals.remove(0);
        assert_eq!((Some(listed.id), &*listed.agent), (near.row().approval, TARGET));
        let close_dialog = async {
            let decision = shim.decision().await;
            rig.pane().screen = Screen::Working;
            decision
        };
        let approve = request::Approve { id: listed.id, always: false, answers: Vec::new() };
        let (approved, decision) = tokio::join!(near.request(approve), close_dialog);
        assert_eq!(approved.unwrap().id, listed.id);
        assert_eq!(decision, HookReply::Allow);
    });
}

#[test]
fn a_send_whose_request_or_reply_is_lost_says_whether_it_was_queued() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        hold_queue(rig).await;
        near.cut_at("\"frame\":\"reply\"");
        let message = near.send("reply lost").await.unwrap();
        assert_eq!((&*message.text, message.state), ("reply lost", MessageState::Queued));

        near.cut_at("\"op\":\"send\"");
        let error = near.send("request lost").await.unwrap_err();
        assert!(error.code == ErrorCode::Unavailable && error.message.contains("was not queued"), "{error}");
        // The request turns up after all, on the connection that the host still takes to be open.
        let Cut { line, mut from_host, mut to_host } = near.network.last_cut.lock().unwrap().take().unwrap();
        to_host.write_all(format!("{line}\n").as_bytes()).await.unwrap();
        while !from_host.next_line().await.unwrap().unwrap().contains("\"frame\":\"reply\"") {}
        assert_eq!(queued(rig).await, ["reply lost"]);

        let cancelled = near.request(request::QueueCancel { id: message.id }).await.unwrap();
        assert_eq!((cancelled.id, cancelled.state), (message.id, MessageState::Cancelled));
    });
}

#[test]
fn a_send_that_is_in_doubt_gets_a_notice_once_the_host_is_back() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        hold_queue(rig).await;
        near.network.is_down.send_replace(true);
        near.cut_at("\"frame\":\"reply\"");
        assert_eq!(near.send("hello").await.unwrap_err().code, ErrorCode::InDoubt);
        near.network.is_down.send_replace(false);
        let expected = "your message \"hello\" is queued as message 1000000001";
        assert_eq!(near.notice().await, (Some(TARGET.into()), expected.into()));
        assert_eq!(queued(rig).await, ["hello"]);
    });
}

#[test]
fn a_far_notice_is_raised_here_and_removing_the_host_leaves_its_agent_restrained() {
    rig::run(async |rig| {
        let near = Near::start(rig).await;
        rig.request(request::Notify { target: Some(AGENT.into()), text: "look".into() }).await.unwrap();
        assert_eq!(near.notice().await, (Some(TARGET.into()), "look".into()));
        near.request(request::Pause { target: Some(TARGET.into()), deny: false, reason: None })
            .await
            .unwrap();
        near.request(request::HostRemove { name: "gpu".into() }).await.unwrap();
        let floor = near.request(request::Status { target: None }).await.unwrap();
        assert!(floor.agents.is_empty() && floor.hosts.is_empty());
        assert_eq!(rig.agent().control, Control::Paused);
    });
}
