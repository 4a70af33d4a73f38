//! Lanes: which hooks wait for a place, and what ends the wait.

use muxhive_core::lanes::BATCH_GRACE_MS;
use muxhive_engine::Settings;
use muxhive_protocol::{Call, Event, HookReply, request};

use crate::rig::{self, AGENT, PROCEED, Rig, Shim};

/// Gives fetches a lane of one place, begins a turn, and lets one fetch take that place.
async fn fill_the_lane(rig: &Rig) {
    let mut settings = Settings::clone(&rig.engine.settings());
    settings.lanes = serde_json::from_str(r#"{"web": {"calls": ["WebFetch", "Bash(curl*)"]}}"#).unwrap();
    settings.state.lane_sizes = settings.lanes.sizes();
    rig.engine.configure(settings);
    rig.begin_turn("read the docs").await;
    assert_eq!(start(rig, "first").decision().await, PROCEED);
}

fn fetch(id: &str) -> Call {
    Call { id: Some(id.into()), tool: "WebFetch".into(), summary: "example.com".into(), ..Call::default() }
}

fn start(rig: &Rig, id: &str) -> Shim {
    rig.send_hook("PreToolUse", Event::ToolStart { call: fetch(id) })
}

async fn start_and_wait(rig: &Rig, id: &str) -> Shim {
    let mut shim = start(rig, id);
    assert_eq!(shim.next_reply().await, HookReply::Hold);
    shim
}

async fn end(rig: &Rig, id: &str) {
    rig.send_hook("PostToolUse", Event::ToolEnd { call: fetch(id), failed: false }).decision().await;
}

/// Returns how many calls have a place, and how many wait.
async fn counts(rig: &Rig) -> (usize, usize) {
    let lane = rig.request_as_agent(request::Lanes {}).await.unwrap().lanes.remove(0);
    (lane.running.len(), lane.waiting.len())
}

#[test]
fn a_call_waits_until_the_one_ahead_has_ended_and_other_calls_do_not() {
    rig::run(async |rig| {
        fill_the_lane(rig).await;
        let second = start_and_wait(rig, "second").await;
        let _third = start_and_wait(rig, "third").await;
        assert_eq!(rig.start_tool("make").decision().await, PROCEED);
        assert_eq!((rig.agent().lane.as_deref(), rig.agent().lane_behind), (Some("web"), vec![AGENT.into()]));

        end(rig, "another").await;
        assert_eq!(counts(rig).await, (1, 2));
        end(rig, "first").await;
        assert_eq!(second.decision().await, PROCEED);
        assert_eq!(counts(rig).await, (1, 1));
    });
}

#[test]
fn a_waiting_call_leaves_the_lane_with_its_hook_and_is_refused_by_a_new_gate() {
    rig::run(async |rig| {
        fill_the_lane(rig).await;
        drop(start_and_wait(rig, "second").await);
        rig.until(|| rig.agent().lane.is_none()).await;

        let third = start_and_wait(rig, "third").await;
        rig.request(request::Gate { target: AGENT.into(), gate: "WebFetch".into() }).await.unwrap();
        assert!(matches!(third.decision().await, HookReply::Deny { .. }));
        assert_eq!(counts(rig).await, (1, 0));
    });
}

#[test]
fn a_lane_that_is_taken_out_of_the_config_lets_its_calls_go() {
    rig::run(async |rig| {
        fill_the_lane(rig).await;
        let second = start_and_wait(rig, "second").await;
        rig.engine.configure(Settings::default());
        assert_eq!(second.decision().await, PROCEED);
    });
}

#[test]
fn a_call_behind_one_of_its_own_batch_that_does_not_start_is_refused_with_the_lanes_name() {
    rig::run(async |rig| {
        fill_the_lane(rig).await;
        end(rig, "first").await;
        assert_eq!(rig.start_tool("curl --version").decision().await, PROCEED);
        let second = start_and_wait(rig, "second").await;
        rig.advance(BATCH_GRACE_MS / 2).await;
        rig.advance(BATCH_GRACE_MS / 2).await;
        let reply = second.decision().await;
        assert!(matches!(&reply, HookReply::Deny { reason } if reason.contains("lane \"web\"")), "{reply:?}");
    });
}
