//! What `wait`, `next` and `jump` do with the rows of another host, which these tests put on the floor themselves.

use std::pin::pin;

use futures_util::FutureExt;
use muxhive_protocol::{Agent, AgentId, Control, ErrorCode, Host, HostState, State, far_id, request};

use crate::rig::{self, AGENT, Rig};

const FAR_AGENT: &str = "api@gpu";

fn set_link(rig: &Rig, state: HostState) {
    let reason = (state != HostState::Connected).then(|| "there is no route".to_owned());
    rig.engine.command(|change| change.set_host(1, Host { name: "gpu".into(), state, reason }));
}

/// Shows one agent on the host, which has been in this state for a while.
fn set_row(rig: &Rig, state: State, control: Control) {
    let agent = Agent {
        id: AgentId(far_id(1, 1)),
        name: FAR_AGENT.into(),
        host: Some("gpu".into()),
        pane: format!("{}@gpu", rig::PANE),
        state,
        state_ms: 60_000,
        control,
        ..Agent::default()
    };
    rig.engine.command(|change| change.set_far_agents(1, vec![agent], |_| false));
}

fn wait(target: &str, states: &[State], controls: &[Control]) -> request::WaitMany {
    request::WaitMany { target: target.into(), states: states.into(), controls: controls.into(), any: false }
}

#[test]
fn a_wait_for_everyone_outlasts_a_cut_and_takes_no_stale_row_for_rest() {
    rig::run(async |rig| {
        set_link(rig, HostState::Connected);
        set_row(rig, State::Working, Control::None);
        let mut waiting = pin!(rig.request(wait("@all", &[State::Idle], &[])));
        let mut still_waits = async || {
            for _ in 0..3 {
                assert!(waiting.as_mut().now_or_never().is_none());
                rig.wait_for_polls().await;
            }
        };
        still_waits().await;
        set_link(rig, HostState::Unreachable);
        set_row(rig, State::Done, Control::None);
        still_waits().await;
        set_link(rig, HostState::Connected);
        let names = Vec::from_iter(waiting.await.unwrap().agents.into_iter().map(|agent| agent.name));
        assert_eq!(names, [AGENT, FAR_AGENT]);
    });
}

#[test]
fn a_wait_for_a_far_agent_ends_with_its_control_or_says_what_is_missing() {
    rig::run(async |rig| {
        let code = async |target| rig.request(wait(target, &[State::Idle], &[])).await.unwrap_err().code;
        assert_eq!(code(FAR_AGENT).await, ErrorCode::NotFound);
        set_link(rig, HostState::Connected);
        set_row(rig, State::Working, Control::Paused);
        assert_eq!(code("web@gpu").await, ErrorCode::NotFound);
        let floor = rig.request(wait(FAR_AGENT, &[], &[Control::Paused])).await.unwrap();
        assert_eq!(floor.agents[0].name, FAR_AGENT);
        set_row(rig, State::Gone, Control::None);
        assert_eq!(code(FAR_AGENT).await, ErrorCode::Refused);
    });
}

#[test]
fn next_opens_a_window_for_a_far_agent_and_leaves_the_pane_with_its_id_alone() {
    rig::run(async |rig| {
        set_link(rig, HostState::Connected);
        set_row(rig, State::NeedsYou, Control::None);
        assert_eq!(rig.request_as_agent(request::Next {}).await.unwrap_err().code, ErrorCode::Forbidden);
        assert_eq!(rig.request(request::Next {}).await.unwrap().unwrap().name, FAR_AGENT);
        assert_eq!(rig.pane().opened[0][1..], ["attach", "--window", FAR_AGENT]);
        assert_eq!(rig.pane().focused, [rig::NEW_PANE]);
    });
}

#[test]
fn no_window_is_opened_for_a_host_that_is_cut_off() {
    rig::run(async |rig| {
        set_link(rig, HostState::Connected);
        set_row(rig, State::NeedsYou, Control::None);
        set_link(rig, HostState::Unreachable);
        assert_eq!(rig.request(request::Next {}).await.unwrap(), None);
        let refusal = rig.request(request::Jump { target: FAR_AGENT.into() }).await.unwrap_err();
        assert_eq!(refusal, ErrorCode::Unavailable.error("gpu is unreachable: there is no route"));
        assert!(rig.pane().opened.is_empty());
    });
}
