//! `status` and `wait`.

use anyhow::Result;
use muxhive_protocol::request::names_several;
use muxhive_protocol::{Agent, AgentId, Control, Floor, Millis, State, fail, request, split_host};
use muxhive_state::AgentEntry;
use tokio::task::JoinSet;

use super::far_wait;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::multiplexers::QUICK_POLL_TIMEOUT;
use crate::targets::{self, Selection};

/// The states and controls that a wait is for. Any one of them ends it.
#[derive(Clone)]
struct Wanted {
    states: Vec<State>,
    controls: Vec<Control>,
}

/// Returns the whole floor, or the target's agents with their notices.
pub async fn status(caller: &Caller, request: request::Status) -> Result<Floor> {
    let engine = &caller.engine;
    let Some(target) = request.target else {
        engine.refresh().await;
        return Ok(engine.query(|state, now| state.floor(now)));
    };
    let chosen = select_and_poll(caller, &target).await?;
    let agents: Vec<Agent> = chosen.into_iter().map(|id| engine.view(id)).collect::<Result<_>>()?;
    let mut notices = engine.query(|state, now| state.notices(now));
    notices.retain(|notice| agents.iter().any(|agent| notice.agent.as_ref() == Some(&agent.name)));
    Ok(Floor { agents, notices, ..Floor::default() })
}

/// Returns the agents of a TARGET or a list, once their panes have been polled afresh or a short timeout has passed.
async fn select_and_poll(caller: &Caller, list: &str) -> Result<Vec<AgentId>> {
    let agents = Selection::of(caller, list).await?.agents;
    match agents[..] {
        [only] => _ = caller.engine.poll_agent(only, QUICK_POLL_TIMEOUT).await,
        _ => caller.engine.refresh().await,
    }
    Ok(agents)
}

/// Returns an agent once it is in one of these states.
pub async fn wait(caller: &Caller, request::Wait { target, states }: request::Wait) -> Result<Agent> {
    if split_host(&target).is_some() {
        return far_wait::wait_for(&caller.engine, &target, &states, &[]).await;
    }
    let agent = caller.engine.view(caller.resolve_and_poll(&target).await?)?;
    wait_for(&caller.engine, agent, &target, &Wanted { states, controls: Vec::new() }).await
}

/// Returns each agent as it was when it came to a wanted state or control: all of them, or with `any` the first.
pub async fn wait_many(caller: &Caller, request: request::WaitMany) -> Result<Floor> {
    let request::WaitMany { target: list, states, controls, any } = request;
    let wanted = Wanted { states, controls };
    let mut waits = JoinSet::new();
    let (local, far) = split_by_machine(caller, &list)?;
    let local = if local.is_empty() { Vec::new() } else { select_and_poll(caller, &local).await? };
    for (position, target) in (local.len()..).zip(far) {
        let (engine, Wanted { states, controls }) = (caller.engine.clone(), wanted.clone());
        waits
            .spawn(async move { (position, far_wait::wait_for(&engine, &target, &states, &controls).await) });
    }
    for (position, id) in local.into_iter().enumerate() {
        let (engine, wanted) = (caller.engine.clone(), wanted.clone());
        let agent = engine.view(id)?;
        let by_pane = list.split(',').any(|target| target.trim() == agent.pane);
        let target = match names_several(&list) {
            true if by_pane => agent.pane.clone(),
            true => agent.name.clone(),
            false => list.clone(),
        };
        waits.spawn(async move { (position, wait_for(&engine, agent, &target, &wanted).await) });
    }
    let mut arrived = Vec::new();
    while let Some(joined) = waits.join_next().await {
        match joined? {
            (_, Ok(agent)) if any => return Ok(Floor { agents: vec![agent], ..Floor::default() }),
            (position, Ok(agent)) => arrived.push((position, agent)),
            (_, Err(_)) if any && !waits.is_empty() => {}
            (_, Err(error)) => return Err(error),
        }
    }
    arrived.sort_by_key(|(position, _)| *position);
    Ok(Floor { agents: arrived.into_iter().map(|(_, agent)| agent).collect(), ..Floor::default() })
}

/// Returns the part of a list that is for this machine, and each target that the rest means on other hosts.
fn split_by_machine(caller: &Caller, list: &str) -> Result<(String, Vec<String>)> {
    let mut local = Vec::new();
    let mut far = Vec::new();
    for target in targets::split(list)? {
        if split_host(target).is_some() {
            far.push(target.to_owned());
        } else if let Some(group) = target.strip_prefix('@').filter(|_| caller.is_operator()) {
            caller.engine.query(|state, now| {
                let members = state.far_group(group, now);
                // A group that has nobody anywhere is left for this machine to refuse.
                local.extend((members.is_empty() || state.group(group, None).is_ok()).then_some(target));
                far.extend(members.into_iter().map(|agent| agent.name));
            });
        } else {
            local.push(target);
        }
    }
    far.sort();
    far.dedup();
    Ok((local.join(","), far))
}

/// Waits for the agent that was `last` seen like this, or for its successor under the name or pane id `target`.
async fn wait_for(engine: &Engine, mut last: Agent, target: &str, wanted: &Wanted) -> Result<Agent> {
    let mut changes = engine.changes();
    loop {
        let is_as_wanted = engine.query(|state, now| {
            // An agent may start in the shell that was there when the wait began, or take an ended agent's name.
            let is_successor = |AgentEntry { identity, .. }: &&AgentEntry| {
                let same_pane = identity.mux_socket == last.mux_socket && identity.pane == last.pane;
                identity.id > last.id && (identity.name == target || same_pane && identity.pane == target)
            };
            let entry = state.get(last.id).ok().or_else(|| state.on_floor().find(is_successor))?;
            last = state.view(entry, now);
            let has_control = !entry.has_ended() && wanted.controls.contains(&last.control);
            Some(has_control || wanted.states.iter().any(|state| counts_as(entry, last.state, *state, now)))
        });
        // `None` means that the agent has left the floor, with no successor.
        match is_as_wanted {
            Some(true) => return Ok(last),
            None if wanted.states.contains(&State::Gone) => return Ok(Agent { state: State::Gone, ..last }),
            None => fail!(NotFound, "{} has left the floor", last.name),
            Some(false) if last.state == State::Gone => fail!(Refused, "{} has ended", last.name),
            // A pane that is not on the floor is watched only while someone asks about it.
            Some(false) => engine.keep_watching(last.id),
        }
        changes.changed().await?;
    }
}

/// Whether an agent that the floor has `shown` in one state counts as being in the `wanted` one.
fn counts_as(entry: &AgentEntry, shown: State, wanted: State, now: Millis) -> bool {
    let muxhive_core::Agent { light, queue, .. } = &entry.agent;
    match wanted {
        State::Idle | State::Done => light.state().at_rest() && light.settled(now) && queue.open_count() == 0,
        wanted => shown == wanted || light.state() == wanted,
    }
}
