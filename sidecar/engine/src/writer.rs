//! The only code that types into panes. It passes each permit from the guard to a multiplexer or a wrapper.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::delivery::guard::Permit;
use muxhive_core::delivery::{Delivery, PaneWriter, WriteError, WriterStep};
use muxhive_core::light::Kind;
use muxhive_hooks::harness;
use muxhive_protocol::{AgentId, require};
use muxhive_pty::Fence;
use muxhive_state::AgentEntry;
use tokio::time::{sleep, timeout};

use crate::agent_files::read_key_settings;
use crate::blocking::blocking;
use crate::engine::Engine;
use crate::multiplexers::Multiplexer;

/// How long the writer waits for a poll. One that takes longer is too old for a permit anyway.
const POLL_TIMEOUT: Duration = Duration::from_secs(2);

/// Carries out a delivery's steps, until its message has been entered or given up.
pub async fn deliver(engine: Arc<Engine>, mux: Arc<Multiplexer>, agent: AgentId, mut delivery: Delivery) {
    if let Err(error) = read_key_settings(&engine, |entry| entry.id() == agent).await {
        tracing::warn!("cannot read the key settings: {error:#}");
    }
    let mut outcome = Ok(());
    // For an agent under `muxhive run`, the person's keys are kept back from the first write until this is dropped.
    let mut open_writer = None::<Arc<dyn PaneWriter>>;
    loop {
        let step =
            engine.command(|change| change.agent(agent).ok()?.next_step(&mut delivery, outcome.is_ok()));
        outcome = match step {
            None => return,
            Some(WriterStep::Store) => engine.store().sync().await,
            Some(WriterStep::Poll { after }) => {
                sleep(Duration::from_millis(after)).await;
                mux.poll_agent(agent, POLL_TIMEOUT).await;
                Ok(())
            }
            Some(WriterStep::Write(permit)) => {
                let written = match open_writer.take().map_or_else(|| writer_for(&mux, &permit), Ok) {
                    Ok(writer) => write(open_writer.insert(writer).clone(), permit).await,
                    Err(refused) => Err(refused),
                };
                match written {
                    // The input box will show whether an unacknowledged write arrived.
                    Ok(()) | Err(WriteError::Unsure(_)) => Ok(()),
                    Err(refused) => Err(refused.into()),
                }
            }
        };
        if let Err(error) = &outcome {
            tracing::info!("message {}: {error:#}", delivery.message);
        }
    }
}

/// Types the operator's own keys, for `pane type`.
pub async fn type_keys(engine: &Engine, mux: &Multiplexer, agent: AgentId, keys: &str) -> Result<()> {
    mux.poll_agent(agent, POLL_TIMEOUT).await;
    let permit = engine.command(|change| change.agent(agent)?.permit_keys(keys))?;
    Ok(write(writer_for(mux, &permit)?, permit).await?)
}

/// Closes the menu that an agent's CLI has opened at a usage limit.
pub async fn close_limit_menu(engine: &Engine, agent: AgentId) -> Result<()> {
    let mux = engine.mux_of(agent)?;
    mux.poll_agent(agent, POLL_TIMEOUT).await;
    let permit = engine.command(|change| change.agent(agent)?.permit_closing_limit_menu())?;
    Ok(write(writer_for(&mux, &permit)?, permit).await?)
}

/// Ends a turn that no hook's reply can end: by the harness's API, or else by its interrupt keys.
///
/// `subagent` has the ids of a subagent and of its turn, which is ended too. A key is pressed only while
/// `is_wanted` holds. An error means that the turn is not known to have been ended.
pub async fn interrupt(
    engine: &Engine,
    agent: AgentId,
    subagent: Option<(String, String)>,
    is_wanted: impl Fn(&AgentEntry) -> bool,
) -> Result<()> {
    let (identity, turn) = engine.read_agent(agent, |it| (it.identity.clone(), it.turn.clone()))?;
    let harness = harness::find(&identity.harness).context("it has no hooks")?;
    let by_api = blocking(move || {
        let turns = identity.session.zip(turn).into_iter().chain(subagent);
        let results = turns.map(|(thread, turn)| harness.interrupt(identity.process, &thread, &turn));
        // The parent's turn may be over while its subagent's runs, so the last result is the one that counts.
        Ok(results.collect::<Vec<_>>().pop().context("its turn is not known")??)
    });
    let Err(error) = by_api.await else { return Ok(()) };
    tracing::debug!(agent = agent.0, "cannot interrupt by API: {error:#}");
    press_interrupt_keys(engine, &*engine.muxes.get(identity.server)?, agent, is_wanted).await
}

/// Tries once to end a halted agent's turn, and only logs a failure.
pub async fn try_interrupt(engine: Arc<Engine>, agent: AgentId) {
    if let Err(error) = interrupt(&engine, agent, None, |entry| entry.agent.leash.halts()).await {
        tracing::debug!(agent = agent.0, "cannot end the turn yet: {error:#}");
    }
}

/// Presses the harness's interrupt keys, each under a permit of its own, and waits for the turn to end.
async fn press_interrupt_keys(
    engine: &Engine,
    mux: &Multiplexer,
    agent: AgentId,
    is_wanted: impl Fn(&AgentEntry) -> bool,
) -> Result<()> {
    let _interrupting = mux.lock_interrupt(agent).await;
    read_key_settings(engine, |entry| entry.id() == agent).await?;
    for key in 0..engine.read_agent(agent, |it| it.agent.profile.typing.interrupt.len())? {
        mux.poll_agent(agent, POLL_TIMEOUT).await;
        let permit = engine.command(|change| {
            require!(is_wanted(change.get(agent)?), Refused, "its turn is no longer to be ended");
            change.agent(agent)?.permit_interrupt(key)
        })?;
        match write(writer_for(mux, &permit)?, permit).await {
            // The light will show whether an unacknowledged key arrived.
            Ok(()) | Err(WriteError::Unsure(_)) => {}
            Err(refused) => return Err(refused.into()),
        }
    }
    let is_working = |entry: &AgentEntry| entry.agent.light.every_source_says(Kind::Working);
    Ok(timeout(POLL_TIMEOUT, engine.wait_while(agent, is_working)).await?)
}

/// Returns the writer for a permit's keys: the agent's wrapper if it has one, or else its multiplexer.
fn writer_for(mux: &Multiplexer, permit: &Permit) -> Result<Arc<dyn PaneWriter>, WriteError> {
    Ok(match permit.wrapper() {
        Some(wrapper) => Arc::new(Fence::open(wrapper.pid)?),
        None => mux.adapter.clone(),
    })
}

async fn write(writer: Arc<dyn PaneWriter>, permit: Permit) -> Result<(), WriteError> {
    let written = tokio::task::spawn_blocking(move || writer.write(permit)).await;
    written.unwrap_or_else(|panic| Err(WriteError::Unsure(panic.to_string())))
}
