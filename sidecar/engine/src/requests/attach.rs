//! Both ends of `muxhive attach`: joining a terminal to a pane here, and the windows that show a pane of another host.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use muxhive_mux::{NewWindow, Pane};
use muxhive_os as os;
use muxhive_protocol::{Attachment, Millis, ProcessKey, error, request, require, split_host};
use tokio::time::sleep;

use crate::caller::Caller;
use crate::engine::Engine;
use crate::multiplexers::{FAST_INTERVAL, Multiplexer, QUICK_POLL_TIMEOUT};
use crate::processes::occupant;

/// The arguments of the `muxhive` that runs in a window of its own, up to the agent's name.
const WINDOW_ARGUMENTS: [&str; 2] = ["attach", "--window"];

/// How many polls look for a terminal that is about to attach.
const ARRIVAL_POLLS: u32 = 25;

/// The time between two looks at whether an attached terminal has left.
const DEPARTURE_INTERVAL: Duration = Duration::from_secs(2);

/// How long a new window is left to connect before it is taken for broken.
const CONNECTING_MS: Millis = 5000;

/// Returns the command that shows an agent's pane in the caller's terminal, and marks the agent as read.
pub async fn attach(caller: &Caller, request: request::Attach) -> Result<Attachment> {
    let engine = &caller.engine;
    let id = caller.target(&request.target).await?;
    let mux = engine.mux_of(id)?;
    let is_inside = caller.place.as_ref().is_some_and(|place| place.socket == mux.socket);
    require!(!is_inside, Refused, "this terminal is in the same {}; use `muxhive jump`", mux.kind);
    let visitor = caller.process().ok_or_else(|| error!(Refused, "only a process can attach a terminal"))?;
    let pane = engine.identity(id)?.pane;
    let attachment = mux.call(move |adapter| adapter.begin_visit(&pane, visitor.pid)).await?;
    engine.spawn("a terminal's visit to a pane", follow_visit(mux, visitor));
    engine.change_agent(id, |agent| agent.mark_read())?;
    Ok(attachment)
}

/// Has the multiplexer notice a visitor's terminal soon, and ends the visit when the visitor's process has ended.
async fn follow_visit(mux: Arc<Multiplexer>, visitor: ProcessKey) {
    for _ in 0..ARRIVAL_POLLS {
        sleep(FAST_INTERVAL).await;
        mux.request_poll();
    }
    while !os::has_ended(visitor) {
        sleep(DEPARTURE_INTERVAL).await;
    }
    if let Err(error) = mux.call(move |adapter| adapter.end_visit(visitor.pid)).await {
        tracing::debug!(socket = mux.socket, "cannot end a visit: {error:#}");
    }
}

/// Brings an agent's pane to the front in the terminals that are attached to it, and returns whether one is.
pub async fn reveal(caller: &Caller, request: request::Reveal) -> Result<bool> {
    let id = caller.target(&request.target).await?;
    let pane = caller.engine.identity(id)?.pane;
    caller.engine.mux_of(id)?.call(move |adapter| adapter.reveal(&pane)).await
}

/// Returns the pane that is attached to this agent of another host, and opens a window for it if there is none.
pub(super) async fn window_for(caller: &Caller, agent: &str) -> Result<(Arc<Multiplexer>, String)> {
    let muxes = &caller.engine.muxes;
    let mux = match caller.place {
        Some(_) => caller.own_mux().await?,
        None => muxes.all().into_iter().find(|mux| muxes.is_up(mux.server)).ok_or_else(|| {
            error!(Unavailable, "this terminal is not inside tmux or zellij; run `muxhive attach {agent}`")
        })?,
    };
    // Two jumps at once must not open two windows.
    let _socket_lock = muxes.lock_socket(&mux.socket).await;
    mux.poll(QUICK_POLL_TIMEOUT).await;
    let pane = if let Some(pane) = mux.panes().into_iter().find(|pane| is_window_of(pane, agent)) {
        caller.engine.command(|change| change.note_revisit(agent.to_owned()));
        pane.id
    } else {
        let window = NewWindow { near: caller.pane(), ..new_window(agent)? };
        mux.call(move |adapter| adapter.open(&window)).await?
    };
    Ok((mux, pane))
}

/// Has each window of this agent of another host connect afresh, unless it may still be connecting.
pub async fn reconnect_windows(engine: &Engine, agent: &str) -> Result<()> {
    let is_old = |pane: &Pane| {
        pane.pid.and_then(os::process).and_then(|it| os::age(it.key)).is_some_and(|age| age >= CONNECTING_MS)
    };
    for mux in engine.muxes.all() {
        for pane in mux.panes().into_iter().filter(|pane| is_window_of(pane, agent) && is_old(pane)) {
            let window = NewWindow { instead_of: Some(pane.id), ..new_window(agent)? };
            mux.call(move |adapter| adapter.open(&window)).await?;
        }
    }
    Ok(())
}

fn new_window(agent: &str) -> Result<NewWindow> {
    let program = os::binary()?.to_string_lossy().into_owned();
    let arguments = WINDOW_ARGUMENTS.into_iter().chain([agent]).map(str::to_owned);
    Ok(NewWindow {
        title: agent.to_owned(),
        cwd: os::paths::home().to_string_lossy().into_owned(),
        command: std::iter::once(program).chain(arguments).collect(),
        near: None,
        instead_of: None,
    })
}

/// Whether a jump has opened this pane for this agent. Its command says so, which outlasts the sidecar.
fn is_window_of(pane: &Pane, agent: &str) -> bool {
    let arguments = pane.pid.map(os::arguments).unwrap_or_default();
    arguments.iter().skip(1).eq(WINDOW_ARGUMENTS.iter().chain([&agent]))
}

/// Returns the name of the agent that `muxhive attach` shows in a pane, if that has the pane's keyboard.
fn attached_agent(pane: &Pane) -> Option<String> {
    let mut arguments = os::arguments(occupant::foreground(pane.pid?)?.key.pid);
    let is_attach = arguments.get(1).is_some_and(|verb| verb == WINDOW_ARGUMENTS[0]);
    arguments.pop().filter(|target| is_attach && split_host(target).is_some())
}

/// Returns the name of the agent of another host that a pane of the caller's multiplexer is attached to.
pub fn shown_in(caller: &Caller, pane: &str) -> Option<String> {
    attached_agent(&caller.engine.muxes.at_socket(&caller.place.as_ref()?.socket)?.pane(pane).ok()?)
}

/// Returns the name of the agent of another host that the caller's pane, or else the pane in focus, is attached to.
pub(super) fn shown_to(caller: &Caller) -> Option<String> {
    match caller.pane() {
        Some(pane) => shown_in(caller, &pane),
        None => watched(&caller.engine).pop().map(|(agent, _)| agent),
    }
}

/// Returns the name of each agent that a pane in focus is attached to, with the time of that pane's last input.
pub fn watched(engine: &Engine) -> Vec<(String, Option<Millis>)> {
    let panes = engine.muxes.all().into_iter().flat_map(|mux| mux.panes()).filter(|pane| pane.focused);
    panes.filter_map(|pane| Some((attached_agent(&pane)?, pane.last_input))).collect()
}
