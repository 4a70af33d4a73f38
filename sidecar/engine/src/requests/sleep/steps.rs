//! The two halves of a sleep or a restart: ending an agent's CLI, and having its sleeper start it again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::stored::Identity;
use muxhive_os::ending;
use muxhive_protocol::{AgentId, ErrorCode, ProcessKey, State, fail, require};
use muxhive_state::{AgentEntry, FloorState, Purpose, Sleeper};
use tokio::time::{sleep, timeout};

use super::launch::Subject;
use super::pane::{Handover, check_processes};
use crate::blocking::blocking;
use crate::engine::Engine;
use crate::multiplexers::FIRST_POLL_TIMEOUT;
use crate::processes::ending::{end_all, exit_within, lasting_commands, own_tree};
use crate::processes::occupant;

/// How long an agent that is coming to rest is waited for.
const REST_TIMEOUT: Duration = Duration::from_secs(10);

/// How many times a pane is polled for a reading that is fresh enough to end its agent on.
const MAX_POLLS: usize = 3;

/// How long a CLI gets to exit after its terminal has hung up, before it is asked to.
const HANG_UP_TIMEOUT: Duration = Duration::from_secs(3);

/// How long a sleeper may take to start its CLI.
const WAKE_TIMEOUT: Duration = Duration::from_secs(60);

/// How often a sleeper gets its signal, which it misses while it starts.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(300);

/// Puts a sleeper in the place of a resting agent's CLI, for `by`. A refusal has changed nothing.
pub async fn end_cli(engine: &Engine, id: AgentId, purpose: Purpose, by: &str) -> Result<()> {
    engine.poll_agent(id, FIRST_POLL_TIMEOUT).await?;
    _ = timeout(REST_TIMEOUT, engine.wait_while(id, AgentEntry::is_coming_to_rest)).await;
    let (subject, obstacle) =
        engine.read_agent(id, |entry| (Subject::of(entry), entry.why_not_now(purpose)))?;
    let subject = subject?;
    let identity = subject.identity.clone();
    if let Some(obstacle) = obstacle {
        fail!(Refused, "{} {obstacle}", identity.name);
    }
    let has_commands = !lasting_commands(&identity).await?.is_empty();
    require!(!has_commands, Refused, "{} has work running in the background; end that first", identity.name);
    engine.store().check_writable().await.context("nothing has changed")?;
    let mux = engine.mux_of(id)?;
    let pane_pid = mux.pane(&identity.pane)?.pid.context("its pane has closed")?;
    let profiles = engine.profiles();
    let (handover, resumes, folder) = blocking(move || {
        let session = subject.session(purpose)?;
        let contents = subject.sleeper_file(session)?;
        check_processes(&subject, pane_pid, &profiles)?;
        // The sleeper stays where the agent has moved to, so that it goes on owning that worktree.
        let folder = occupant::cwd(subject.identity.process).unwrap_or(contents.resume.cwd.clone());
        Ok((Handover::write(&contents)?, session.is_some(), folder))
    })
    .await?;
    // These are listed first, since a process whose parent has ended can no longer be traced to the agent.
    let processes = own_tree(engine, &identity, vec![identity.process]).await?;
    begin(engine, &identity, purpose).await?;
    let started = handover.start_sleeper(&mux, &identity.pane, folder).await;
    let (pane, process) =
        started.inspect_err(|_| _ = engine.change_agent(id, |agent| agent.abandon_sleep()))?;
    engine.command(|change| {
        change.agent(id)?.fall_asleep(Sleeper { process, pane, resumes }, purpose);
        change.log(id, by, if purpose == Purpose::Sleep { "sleep" } else { "restart" }, "");
        anyhow::Ok(())
    })?;
    engine.flush().await;
    engine.request_poll();
    end_leftovers(engine, &identity, processes).await
}

/// Polls an agent's pane, and marks the agent as falling asleep if it is still as it was when it was examined.
async fn begin(engine: &Engine, examined: &Identity, purpose: Purpose) -> Result<()> {
    let mut outcome = Ok(());
    for _ in 0..MAX_POLLS {
        engine.poll_agent(examined.id, FIRST_POLL_TIMEOUT).await?;
        outcome = engine.change_agent(examined.id, |agent| -> Result<(), muxhive_protocol::Error> {
            let Identity { name, process, session, .. } = &agent.identity;
            let is_same = *process == examined.process && *session == examined.session;
            require!(is_same, Refused, "{name} has just changed its conversation; try again");
            agent.begin_sleep(purpose)
        })?;
        if !outcome.as_ref().is_err_and(|error| error.code == ErrorCode::Unavailable) {
            break;
        }
    }
    Ok(outcome?)
}

/// Ends what has outlived the hang-up of the CLI's terminal, such as an MCP server.
async fn end_leftovers(engine: &Engine, cli: &Identity, processes: Vec<ProcessKey>) -> Result<()> {
    exit_within(&[cli.process], HANG_UP_TIMEOUT).await;
    end_all(engine, cli, processes).await
}

/// Has an agent's sleeper start its CLI, and waits until that has loaded its conversation or asks something.
pub async fn resume_cli(engine: &Engine, id: AgentId) -> Result<()> {
    let name = engine.name_of(id);
    let sleeper = || engine.read_agent(id, |entry| entry.is_asleep().then_some(entry.identity.process));
    let signal_until_woken = async {
        while let Ok(Some(sleeper)) = sleeper() {
            signal(engine, &[sleeper]).await;
        }
    };
    let has_started = timeout(WAKE_TIMEOUT, signal_until_woken).await.is_ok();
    require!(has_started, Timeout, "{name} has not started; `muxhive pane read {name}` shows why");
    // The state gives up on the loading by itself.
    engine.wait_while(id, |entry| entry.is_loading() && entry.agent.light.state() != State::NeedsYou).await;
    let has_ended = engine.read_agent(id, AgentEntry::has_ended)?;
    require!(!has_ended, Failed, "{name} ended as it started; `muxhive pane read {name}` shows why");
    Ok(())
}

/// Wakes each sleeping agent for which a message waits, or whose restart is half done, for as long as the sidecar runs.
pub async fn wake_for_messages(engine: Arc<Engine>) {
    let wanted = |state: &FloorState, now| Some(state.sleepers_to_wake(now)).filter(|all| !all.is_empty());
    loop {
        let sleepers = engine.until(wanted).await;
        signal(&engine, &sleepers).await;
    }
}

/// Signals sleepers to wake, gives them a moment, and has their panes polled.
async fn signal(engine: &Engine, sleepers: &[ProcessKey]) {
    sleepers.iter().copied().for_each(ending::wake);
    sleep(SIGNAL_INTERVAL).await;
    engine.request_poll();
}
