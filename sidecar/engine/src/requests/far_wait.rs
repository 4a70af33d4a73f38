//! Waiting for an agent of another host, by its row. A wait outlasts a cut of the link.

use std::time::Duration;

use anyhow::Result;
use muxhive_core::light::SETTLE_MS;
use muxhive_protocol::{Agent, Control, Degraded, HostState, State, fail};
use tokio::time::timeout;

use crate::engine::Engine;

/// Returns the agent that `target` means once it is in one of these states or controls.
pub async fn wait_for(
    engine: &Engine,
    target: &str,
    states: &[State],
    controls: &[Control],
) -> Result<Agent> {
    let mut changes = engine.changes();
    let mut last = None::<Agent>;
    loop {
        let (host, row) = engine.query(|state, now| {
            // An agent that has been renamed is followed by its id.
            let renamed =
                || state.far_agents(now).find(|row| last.as_ref().is_some_and(|it| it.id == row.id));
            (state.host_of(target), state.far_agent(target, now).or_else(renamed))
        });
        match (row, last.take()) {
            (Some(agent), _) if is_as_wanted(&agent, states, controls) => return Ok(agent),
            (Some(agent), _) if agent.state == State::Gone => fail!(Refused, "{} has ended", agent.name),
            (Some(agent), _) => last = Some(agent),
            // A host that has not answered since the sidecar started has no rows yet.
            (None, _) if host?.state != HostState::Connected => {}
            (None, Some(last)) if states.contains(&State::Gone) => {
                return Ok(Agent { state: State::Gone, ..last });
            }
            (None, Some(last)) => fail!(NotFound, "{} has left the floor", last.name),
            (None, None) => fail!(NotFound, "no agent named {target:?}; `muxhive status` lists them"),
        }
        let is_settling =
            last.as_ref().is_some_and(|agent| agent.state.at_rest() && agent.state_ms < SETTLE_MS);
        let pause = if is_settling { Duration::from_millis(SETTLE_MS / 4) } else { Duration::MAX };
        _ = timeout(pause, changes.changed()).await;
    }
}

fn is_as_wanted(agent: &Agent, states: &[State], controls: &[Control]) -> bool {
    let is_current = agent.state != State::Gone && !agent.degraded.contains(&Degraded::Stale);
    let counts_as = |wanted: &State| match wanted {
        State::Idle | State::Done => {
            agent.state.at_rest() && agent.state_ms >= SETTLE_MS && agent.queued == 0
        }
        wanted => agent.state == *wanted,
    };
    is_current && controls.contains(&agent.control) || states.iter().any(counts_as)
}
