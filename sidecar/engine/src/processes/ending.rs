//! Ending what an agent has started, and nothing that it shares with others.

use std::time::Duration;

use anyhow::Result;
use muxhive_core::profile::LaunchMode;
use muxhive_core::stored::Identity;
use muxhive_hooks::harness;
use muxhive_os::{self as os, ending};
use muxhive_protocol::ProcessKey;
use tokio::time::{Instant, sleep};

use crate::blocking::blocking;
use crate::engine::Engine;

/// How long a tool's process gets to exit before it is killed.
const GRACE: Duration = Duration::from_secs(2);

/// How often processes that are to exit are checked.
const CHECK_INTERVAL: Duration = Duration::from_millis(25);

/// Returns `roots` and their descendants, without what is not this agent's alone: another agent, a multiplexer,
/// the sidecar, or a harness's daemon or service, which descends from whichever agent needed it first.
pub async fn own_tree(engine: &Engine, agent: &Identity, roots: Vec<ProcessKey>) -> Result<Vec<ProcessKey>> {
    let others: Vec<ProcessKey> = engine.query(|state, _| {
        let agents =
            state.running().map(|it| it.identity.process).filter(|process| *process != agent.process);
        agents.chain(state.watched().map(|it| it.identity.server)).collect()
    });
    let profiles = engine.profiles();
    let is_shared = move |process: ProcessKey| {
        others.contains(&process)
            || process.pid == std::process::id()
            || profiles.recognise(process.pid).is_some_and(|(_, mode)| mode == LaunchMode::Daemon)
            || harness::services().any(|service| service.is_service(process))
    };
    blocking(move || Ok(ending::with_descendants(&roots, is_shared))).await
}

/// Returns the processes of the shell commands of an agent whose harness lets them outlast their turn.
pub async fn lasting_commands(agent: &Identity) -> Result<Vec<ProcessKey>> {
    let (Some(harness), Some(session)) = (harness::find(&agent.harness), agent.session.clone()) else {
        return Ok(Vec::new());
    };
    let process = agent.process;
    blocking(move || Ok(harness.lasting_commands(process, &session))).await
}

/// Ends these processes of an agent's, and their descendants. Those that do not exit when asked are killed.
pub async fn end_all(engine: &Engine, agent: &Identity, roots: Vec<ProcessKey>) -> Result<()> {
    let processes = own_tree(engine, agent, roots).await?;
    processes.iter().copied().for_each(ending::terminate);
    if !exit_within(&processes, GRACE).await {
        own_tree(engine, agent, processes).await?.into_iter().for_each(ending::kill);
    }
    Ok(())
}

/// Waits up to `limit` for these processes to end, and returns whether all have.
pub async fn exit_within(processes: &[ProcessKey], limit: Duration) -> bool {
    let began = Instant::now();
    while !processes.iter().copied().all(os::has_ended) {
        if began.elapsed() >= limit {
            return false;
        }
        sleep(CHECK_INTERVAL).await;
    }
    true
}
