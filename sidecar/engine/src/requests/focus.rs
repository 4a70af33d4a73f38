//! `next` and `jump`, which take the person to an agent.

use anyhow::Result;
use muxhive_mux::Mux;
use muxhive_protocol::{Agent, AgentId, request, split_host};

use super::attach;
use crate::caller::Caller;
use crate::multiplexers::Multiplexer;

/// Goes to the most urgent agent, or to the one after the focused agent. Returns `None` if nobody needs the person.
pub async fn next(caller: &Caller, _: request::Next) -> Result<Option<Agent>> {
    caller.engine.refresh().await;
    let attached = attach::shown_to(caller);
    let chosen = caller.engine.query(|state, now| {
        let mut waiting = state.floor(now).agents;
        waiting.retain(Agent::needs_attention);
        let own_pane = caller.place.as_ref().and_then(|place| Some((&place.socket, place.pane.as_ref()?)));
        let current = waiting.iter().position(|agent| match own_pane {
            _ if attached.is_some() => attached.as_ref() == Some(&agent.name),
            Some(own_pane) => own_pane == (&agent.mux_socket, &agent.pane),
            None => state.get(agent.id).is_ok_and(|entry| entry.focused),
        });
        waiting.get(current.map_or(0, |current| (current + 1) % waiting.len())).cloned()
    });
    let Some(agent) = chosen else { return Ok(None) };
    caller.must_be_operator("move the focus")?;
    if agent.host.is_some() {
        return go_to_far_agent(caller, agent).await.map(Some);
    }
    go_to_agent(caller, agent.id).await.map(Some)
}

/// Goes to an agent's pane.
pub async fn jump(caller: &Caller, request: request::Jump) -> Result<Agent> {
    if split_host(&request.target).is_some() {
        let agent = caller.engine.query(|state, now| state.reachable_far_agent(&request.target, now))?;
        return go_to_far_agent(caller, agent).await;
    }
    go_to_agent(caller, caller.target(&request.target).await?).await
}

async fn go_to_far_agent(caller: &Caller, agent: Agent) -> Result<Agent> {
    let (mux, pane) = attach::window_for(caller, &agent.name).await?;
    go_to_pane(caller, &mux, pane).await?;
    Ok(agent)
}

async fn go_to_agent(caller: &Caller, id: AgentId) -> Result<Agent> {
    let agent = caller.engine.view(id)?;
    go_to_pane(caller, &*caller.engine.mux_of(id)?, agent.pane.clone()).await?;
    Ok(agent)
}

/// Focuses a pane. If it is in another session of the caller's kind of multiplexer, the caller's client switches session.
pub(super) async fn go_to_pane(caller: &Caller, mux: &Multiplexer, pane: String) -> Result<()> {
    let own_mux = caller.place.as_ref().and_then(|place| caller.engine.muxes.at_socket(&place.socket));
    let is_same_mux = own_mux.as_ref().is_some_and(|own_mux| own_mux.server == mux.server);
    let switch_from = own_mux.filter(|own_mux| !is_same_mux && own_mux.kind == mux.kind);
    let socket = mux.socket.clone();
    let from = caller.pane();
    let move_focus = move |adapter: &dyn Mux| {
        let switch = |own_mux: &Multiplexer| own_mux.adapter.switch(socket.as_ref(), &pane, from.as_deref());
        let has_switched = switch_from.as_deref().map_or(Ok(false), switch)?;
        if has_switched { Ok(()) } else { adapter.focus(&pane, from.as_deref().filter(|_| is_same_mux)) }
    };
    mux.call(move_focus).await?;
    mux.request_poll();
    Ok(())
}
