//! Handles a hook: traces its process to its agent, applies it to the state, and replies.

use std::sync::Arc;

use anyhow::Result;
use muxhive_core::report::Job;
use muxhive_hooks::harness;
use muxhive_protocol::{AgentId, Hook, HookReply, Place, ProcessKey};
use muxhive_state::{FloorState, Origin};

use super::connection::{HookConnection, hold_until};
use super::exchange::Exchange;
use super::resumed::{self, Outcome};
use super::{dialog, lanes, model_request};
use crate::blocking::blocking;
use crate::engine::Engine;
use crate::processes::ancestors::Ancestors;
use crate::{poll, watch};

/// What a hook's ancestor processes say of it.
struct Source {
    ancestors: Vec<ProcessKey>,
    origin: Origin,
    /// Whether the hook descends from a daemon, which belongs to no one agent.
    under_daemon: bool,
    /// The session of a background service that the hook belongs to, with that service's harness.
    job: Option<(&'static str, Job)>,
}

/// Applies a hook to its agent, and replies once its leash allows. `places` are the multiplexers around the shim.
pub async fn answer(
    engine: &Arc<Engine>,
    connection: &mut impl HookConnection,
    mut hook: Hook,
    places: Vec<Place>,
) -> Result<()> {
    let peer = connection.peer();
    let Source { ancestors, origin, under_daemon, job } = match known_source(engine, peer, &hook.harness) {
        Some(source) => source,
        None => trace_source(engine, peer, hook.harness.clone(), places).await?,
    };
    hold_until(connection, dialog::complete(&mut hook, origin)).await?;
    let (owner, needs_poll) = engine.command(|change| {
        if let Some((harness, job)) = &job {
            poll::move_to_background_worker(change, harness, job);
        }
        change.apply_hook(&hook, origin, &ancestors)
    });
    tracing::debug!(agent = owner.map(|id| id.0), subagent = hook.subagent, "hook {}", hook.name);
    if needs_poll {
        engine.muxes.all().iter().for_each(|mux| mux.request_poll_after_hook());
    }
    let Some(harness) = harness::find(&hook.harness) else {
        return connection.reply(&HookReply::Proceed { context: None }).await;
    };
    let before_tool = harness.data().is_before_tool(&hook.name);
    let parent =
        || engine.query(|state, _| leash_holder(state, origin, &ancestors).filter(|_| !under_daemon));
    let parent = if owner.is_none() { parent() } else { None };
    let earlier_session = job.and_then(|(_, job)| job.earlier_session);
    let outcome = match owner.or(parent) {
        Some(agent) => Outcome::Found(agent),
        None => hold_until(connection, resumed::decide(engine, &hook, before_tool, earlier_session)).await?,
    };
    let agent = match outcome {
        Outcome::Found(agent) => agent,
        Outcome::Reply(reply) => return connection.reply(&reply).await,
    };
    let nested = parent.is_some();
    let exchange = Exchange { engine, agent, harness, hook, before_tool, nested };
    let decision = async {
        let notice = exchange.lift_halt_if_typed_by_person().await;
        exchange.wait_for_holds().await;
        model_request::hold_if_paused(&exchange, peer).await;
        (lanes::take_turn(engine, &exchange, peer, || exchange.decide()).await, notice)
    };
    let decision = crate::trampling::noting_hold(engine, agent, &exchange.hook, decision);
    let (reply, notice) = hold_until(connection, decision).await?;
    exchange.reply(connection, reply, notice).await
}

/// Returns the agent whose leash binds a hook that moves no light: one of a CLI that the agent started, or one that
/// the agent ran from another CLI's settings.
fn leash_holder(state: &FloorState, origin: Origin, ancestors: &[ProcessKey]) -> Option<AgentId> {
    let nearest = state.nearest_agent(ancestors)?;
    let binds = match origin {
        Origin::Headless | Origin::OtherCli => true,
        // A CLI that gets its prompt on stdin looks interactive.
        Origin::Agent(process) => nearest.is_recognised() && nearest.identity.process != process,
        Origin::Unknown(_) | Origin::Daemon | Origin::Untraced => false,
    };
    binds.then_some(nearest.id())
}

/// Returns a hook's source at little cost, if the shim's parent is an agent that earlier hooks have come from.
fn known_source(engine: &Engine, peer: Option<u32>, harness: &str) -> Option<Source> {
    let ancestors = Ancestors::parent_of(peer).keys();
    let process = engine.query(|state, _| {
        let entry = state.nearest_agent(&ancestors)?;
        let is_traced = entry.is_recognised() && entry.identity.hooked && entry.identity.harness == harness;
        is_traced.then_some(entry.identity.process)
    })?;
    Some(Source { ancestors, origin: Origin::Agent(process), under_daemon: false, job: None })
}

/// Goes through all of a hook's ancestors, and starts to watch the multiplexer that it comes from.
async fn trace_source(
    engine: &Arc<Engine>,
    peer: Option<u32>,
    harness: String,
    places: Vec<Place>,
) -> Result<Source> {
    let profiles = engine.profiles();
    let (source, place) = blocking(move || {
        let ancestors = Ancestors::of(peer);
        let origin = ancestors.origin(&harness, &profiles);
        let under_daemon = ancestors.daemon_harness(&profiles).is_some();
        let source = Source { ancestors: ancestors.keys(), origin, under_daemon, job: ancestors.job() };
        Ok((source, ancestors.innermost_mux(places)))
    })
    .await?;
    if let Some(place) = place {
        watch::connect_soon(engine, place);
    }
    Ok(source)
}
