//! `halt --now` and `stop`.

use std::time::{Duration, Instant};

use muxhive_protocol::{Control, ErrorCode, MessageState, State, request};
use muxhive_state::{Cause, NewAgent};

use crate::rig::{self, AGENT, PROCEED, Screen};

const ESCAPE: &str = "\x1b";

fn halt_now() -> request::Halt {
    request::Halt { target: Some(AGENT.into()), reason: None, now: true }
}

fn stop() -> request::Stop {
    request::Stop { target: AGENT.into() }
}

#[test]
fn halt_now_presses_the_interrupt_key_once_and_only_in_a_turn() {
    rig::run(async |rig| {
        assert_eq!(rig.request(halt_now()).await.unwrap().agents[0].control, Control::Halted);
        assert!(rig.writes().is_empty());
        rig.request(request::Resume { target: None }).await.unwrap();

        rig.begin_turn("work").await;
        assert_eq!(rig.start_tool("make").decision().await, PROCEED);
        rig.pane().loses_acknowledgements = true;
        let react = async {
            rig.until(|| !rig.writes().is_empty()).await;
            // A key that may have arrived is not pressed again, however slow the agent is to react.
            let pressed_at = Instant::now();
            rig.until(|| pressed_at.elapsed() > Duration::from_secs(1)).await;
            rig.end_turn("interrupted").await;
            rig.wait_for_polls().await;
        };
        let (halted, ()) = tokio::join!(rig.request(halt_now()), react);
        let halted = halted.unwrap();
        assert_eq!((halted.agents[0].control, halted.refused), (Control::Halted, Vec::new()));
        assert_eq!(rig.writes(), [ESCAPE]);
    });
}

#[test]
fn halt_now_is_refused_over_a_draft_or_a_dialog_and_to_an_agent_and_changes_nothing() {
    rig::run(async |rig| {
        rig.begin_turn("work").await;
        rig.until(|| rig.agent().state == State::Working).await;
        assert_eq!(rig.request_as_agent(halt_now()).await.unwrap_err().code, ErrorCode::Forbidden);
        for (screen, cause) in [(Screen::Draft("half a thought".into()), "draft"), (Screen::Dialog, "prompt")]
        {
            rig.pane().screen = screen;
            let error = rig.request(halt_now()).await.unwrap_err();
            assert!(error.message.starts_with("api refuses") && error.message.contains(cause), "{error}");
        }
        assert_eq!((rig.agent().control, rig.writes()), (Control::None, Vec::new()));
    });
}

#[test]
fn stop_types_nothing_cancels_the_queue_and_leaves_the_agent_to_be_restored_by_name() {
    rig::run(async |rig| {
        rig.begin_turn("work").await;
        rig.end_turn("all done").await;
        rig.pane().screen = Screen::Draft("half a thought".into());
        let message = rig.send("later").await;
        assert_eq!(rig.request_as_agent(stop()).await.unwrap_err().code, ErrorCode::Forbidden);

        let stopped = rig.request(stop()).await.unwrap();
        assert_eq!((stopped.state, muxhive_os::process(stopped.pid)), (State::Gone, None));
        assert_eq!((rig.message(message).state, rig.writes()), (MessageState::Cancelled, Vec::new()));
        rig.until(|| rig.agent().state == State::Gone).await;
        assert!(rig.request(stop()).await.unwrap_err().message.contains("restore api"));

        let server = rig.engine.read_agent(stopped.id, |entry| entry.identity.server).unwrap();
        rig.engine.command(|change| change.tick(&[server].into()));
        assert_eq!(rig.engine.query(|state, _| state.lost_agents()), []);
    });
}

#[test]
fn the_advice_to_restore_is_shown_until_the_lost_agent_is_back() {
    rig::run(async |rig| {
        let advises = || rig.engine.query(|state, _| state.shows_notice(Cause::Lost));
        let server = rig.engine.read_agent(rig.agent().id, |entry| entry.identity.server).unwrap();
        rig.engine.command(|change| change.tick(&[server].into()));
        assert!(advises());

        rig.engine.command(|change| {
            let row = change.lost_agents().remove(0);
            let (identity, launch) = (row.identity.clone(), Default::default());
            let new =
                NewAgent { identity, launch, config_folders: Vec::new(), started_at: 0, starting: true };
            let id = change.watch(new).unwrap();
            change.continue_restored(id, &row, None).unwrap();
        });
        assert!(!advises());
    });
}
