//! The handlers of `muxhive pane`. A pane that an agent made or typed into would run outside its leash, so
//! agents may only read.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;
use muxhive_core::screen::{Capture, Rules, coloured_text};
use muxhive_mux::Pane;
use muxhive_protocol::{
    MAX_MESSAGE, PaneInfo, PaneScreen, PaneText, Panes, fail, request, require, split_host,
};
use muxhive_state::{AgentEntry, is_pane_id};

use super::focus::go_to_pane;
use crate::blocking::blocking;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::multiplexers::{FIRST_POLL_TIMEOUT, Multiplexer, QUICK_POLL_TIMEOUT};
use crate::processes::occupant;
use crate::writer;

/// Returns the pane that a TARGET means, with its multiplexer.
async fn find_pane(caller: &Caller, target: &str) -> Result<(Arc<Multiplexer>, Pane)> {
    let (mux, id) = if is_pane_id(target) {
        (caller.mux_of_pane(target).await?, target.to_owned())
    } else {
        let agent = caller.target(target).await?;
        (caller.engine.mux_of(agent)?, caller.engine.identity(agent)?.pane)
    };
    if mux.pane(&id).is_err() {
        mux.poll(FIRST_POLL_TIMEOUT).await;
    }
    let pane = mux.pane(&id)?;
    Ok((mux, pane))
}

fn describe(engine: &Engine, mux: &Multiplexer, pane: Pane) -> PaneInfo {
    let job = pane.pid.and_then(occupant::foreground);
    let runs = |entry: &&AgentEntry| entry.is_on_floor() && !entry.has_ended();
    let agent = engine.query(|state, _| state.name_of(state.in_pane(mux.server, &pane.id).find(runs)?.id()));
    PaneInfo {
        mux: mux.kind,
        mux_socket: mux.socket.clone(),
        pane: pane.id,
        position: pane.position,
        focused: pane.focused,
        cwd: job.as_ref().and_then(|job| occupant::cwd(job.key)),
        command: job.map(|job| job.name),
        agent,
    }
}

/// Lists the panes of every multiplexer that is watched, the caller's own among them.
pub async fn tree(caller: &Caller, _: request::PaneTree) -> Result<Panes> {
    if caller.place.is_some() {
        caller.own_mux().await?.poll(FIRST_POLL_TIMEOUT).await;
    }
    let engine = caller.engine.clone();
    engine.refresh().await;
    blocking(move || {
        let muxes = engine.muxes.all();
        let panes =
            muxes.iter().flat_map(|mux| mux.panes().into_iter().map(|pane| describe(&engine, mux, pane)));
        Ok(Panes { panes: panes.collect() })
    })
    .await
}

/// Returns the text that a pane shows.
pub async fn read(caller: &Caller, request: request::PaneRead) -> Result<PaneText> {
    let as_text = |pane, capture| PaneText { pane, text: Rules::default().read(&capture).text };
    capture(caller, &request.target, as_text).await
}

/// Returns what a pane shows, with its colours.
pub async fn colours(caller: &Caller, request: request::PaneColours) -> Result<PaneScreen> {
    capture(caller, &request.target, |_, capture| PaneScreen { ansi: coloured_text(&capture) }).await
}

/// Captures the pane that a TARGET means, and gives its id and its screen to `parse` on a thread that may block.
async fn capture<T: Send + 'static>(
    caller: &Caller,
    target: &str,
    parse: fn(String, Capture) -> T,
) -> Result<T> {
    let (mux, pane) = find_pane(caller, target).await?;
    mux.call(move |adapter| {
        let Some(capture) = adapter.capture(&[&pane])?.pop().flatten() else {
            fail!(Unavailable, "{} cannot be read; see whether it has closed", pane.id)
        };
        Ok(parse(pane.id, capture))
    })
    .await
}

/// Splits a pane, and returns the new one.
pub async fn split(caller: &Caller, request: request::PaneSplit) -> Result<PaneInfo> {
    let request::PaneSplit { target, split } = request;
    if let Some(cwd) = &split.cwd {
        require!(Path::new(cwd).is_dir(), Invalid, "{cwd} is not a folder; make it first");
    }
    let (mux, pane) = find_pane(caller, &caller.target_or_own_pane(target)?).await?;
    let id = mux.call(move |adapter| adapter.split(&pane.id, &split)).await?;
    mux.poll(FIRST_POLL_TIMEOUT).await;
    // The new pane's command may have ended already.
    Ok(describe(&caller.engine, &mux, mux.pane(&id).unwrap_or(Pane { id, ..Pane::default() })))
}

/// Takes the person to a pane.
pub async fn focus(caller: &Caller, request: request::PaneFocus) -> Result<PaneInfo> {
    if split_host(&request.target).is_some() {
        let agent = caller.engine.query(|state, now| state.reachable_far_agent(&request.target, now))?;
        let (mux, id) = super::attach::window_for(caller, &agent.name).await?;
        go_to_pane(caller, &mux, id.clone()).await?;
        mux.poll(QUICK_POLL_TIMEOUT).await;
        return Ok(describe(&caller.engine, &mux, mux.pane(&id)?));
    }
    let (mux, pane) = find_pane(caller, &request.target).await?;
    go_to_pane(caller, &mux, pane.id.clone()).await?;
    mux.poll(QUICK_POLL_TIMEOUT).await;
    Ok(describe(&caller.engine, &mux, mux.pane(&pane.id).unwrap_or(pane)))
}

/// Closes a pane. Without `force`, it refuses if closing might end work in progress.
pub async fn close(caller: &Caller, request: request::PaneClose) -> Result<PaneInfo> {
    let request::PaneClose { target, force } = request;
    let engine = &caller.engine;
    let (mux, pane) = find_pane(caller, &target).await?;
    mux.poll(QUICK_POLL_TIMEOUT).await;
    if !force && engine.query(|state, _| state.named(&target).is_some_and(AgentEntry::has_ended)) {
        let advice = format!("close {} itself, or add --force", pane.id);
        fail!(Refused, "{target} has ended, and something else may run in its pane; {advice}");
    }
    let busy_agent = engine.query(|state, _| {
        let mut agents = state.in_pane(mux.server, &pane.id).filter(|it| !it.is_shell() && !it.has_ended());
        agents.find(|entry| !entry.agent.light.state().at_rest()).map(|entry| entry.identity.name.clone())
    });
    if let Some(name) = busy_agent.filter(|_| !force) {
        fail!(Refused, "{name} is not at rest; halt it, or add --force");
    }
    let closed = describe(engine, &mux, pane.clone());
    mux.call(move |adapter| adapter.close(&pane.id)).await?;
    mux.poll(QUICK_POLL_TIMEOUT).await;
    Ok(closed)
}

/// Types the operator's own keys into a pane.
pub async fn type_keys(caller: &Caller, request: request::PaneType) -> Result<PaneInfo> {
    let request::PaneType { target, keys } = request;
    require!((1..=MAX_MESSAGE).contains(&keys.len()), Invalid, "give from 1 to {MAX_MESSAGE} bytes to type");
    let id = caller.running_target(&target).await?;
    let (mux, pane) = find_pane(caller, &target).await?;
    writer::type_keys(&caller.engine, &mux, id, &keys).await?;
    Ok(describe(&caller.engine, &mux, pane))
}
