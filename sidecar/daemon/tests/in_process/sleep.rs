//! `sleep` and `restart`: their refusals, and what becomes of a sleeping agent's messages.

use std::process::Command;

use muxhive_os::{self as os, ending};
use muxhive_protocol::{ErrorCode, Hold, MessageState, State, request};
use muxhive_state::{Purpose, Sleeper};

use crate::rig::{self, AGENT, PANE, Screen};

#[test]
fn an_agent_that_is_in_use_or_has_no_conversation_is_left_running() {
    rig::run(async |rig| {
        let sleep = || request::Sleep { target: AGENT.into() };
        assert_eq!(rig.request_as_agent(sleep()).await.unwrap_err().code, ErrorCode::Forbidden);
        let error = rig.request(sleep()).await.unwrap_err();
        assert!(error.message.contains("no conversation"), "{error}");
        rig.begin_turn("work").await;
        for (screen, cause) in [
            (Screen::Working, "is working"),
            (Screen::Draft("half a thought".into()), "draft"),
            (Screen::Dialog, "dialog"),
        ] {
            rig.pane().screen = screen;
            let error = rig.request(request::Restart { target: Some(AGENT.into()) }).await.unwrap_err();
            assert!(error.code == ErrorCode::Refused && error.message.contains(cause), "{error}");
        }
        let report = rig.request(request::Sleep { target: "@all".into() }).await.unwrap();
        assert_eq!((report.agents.len(), report.refused.len()), (0, 1));
        assert!(!rig.agent().asleep && os::process(rig.agent().pid).is_some() && rig.writes().is_empty());
    });
}

#[test]
fn a_message_is_never_typed_at_a_sleeper_and_wakes_it_only_if_nothing_else_holds_it() {
    rig::run(async |rig| {
        let agent = rig.agent();
        let mut child = Command::new("sleep").arg("60").spawn().unwrap();
        let process = os::process(child.id()).unwrap().key;
        rig.engine.change_agent(agent.id, |it| it.begin_sleep(Purpose::Sleep)).unwrap().unwrap();
        ending::kill(os::process(agent.pid).unwrap().key);
        rig.engine.refresh().await;
        let sleeper = Sleeper { process, pane: PANE.into(), resumes: true };
        rig.engine.change_agent(agent.id, |it| it.fall_asleep(sleeper, Purpose::Sleep)).unwrap();
        rig.pass_time(1000);
        let to_wake = || rig.engine.query(|state, now| state.sleepers_to_wake(now));

        rig.pause().await;
        let message = rig.send("morning").await;
        assert_eq!((rig.message(message).hold, to_wake()), (Some(Hold::Paused), Vec::new()));
        rig.request(request::Resume { target: None }).await.unwrap();
        rig.request(request::QueueForce { id: message }).await.unwrap();
        rig.until(|| rig.message(message).hold == Some(Hold::Asleep)).await;
        assert_eq!((rig.agent().state, rig.agent().asleep, to_wake()), (State::Idle, true, vec![process]));

        child.kill().unwrap();
        child.wait().unwrap();
        rig.until(|| rig.agent().state == State::Gone).await;
        assert!(!rig.agent().asleep && rig.floor().notices[0].text.contains("did not wake"));
        assert_eq!((rig.message(message).state, rig.writes()), (MessageState::Queued, Vec::new()));
    });
}
