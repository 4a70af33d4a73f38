//! `stop`, which ends an agent by a signal, so that nothing is typed over its draft or into its dialog.

use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::profile::LaunchMode;
use muxhive_core::stored::Identity;
use muxhive_hooks::harness;
use muxhive_mux::Pane;
use muxhive_os::{self as os, ending};
use muxhive_protocol::{Agent, AgentId, ErrorCode, ProcessKey, State, fail, request, require};
use muxhive_state::AgentEntry;
use tokio::time::timeout;

use crate::blocking::blocking;
use crate::caller::Caller;
use crate::engine::Engine;
use crate::multiplexers::{FIRST_POLL_TIMEOUT, QUICK_POLL_TIMEOUT};
use crate::processes::ending::{end_all, exit_within, lasting_commands, own_tree};
use crate::processes::occupant;

/// How long `stop` waits for the writer to finish a message that it is typing.
const WRITER_TIMEOUT: Duration = Duration::from_secs(3);

/// How long an agent gets to exit before it is killed.
const EXIT_TIMEOUT: Duration = Duration::from_secs(8);

/// How long a process that has been killed may take to go.
const KILL_TIMEOUT: Duration = Duration::from_secs(2);

/// Ends an agent and whatever its tools have started, and cancels its queue.
pub async fn stop(caller: &Caller, request::Stop { target }: request::Stop) -> Result<Agent> {
    let engine = &caller.engine;
    let id = caller.target(&target).await?;
    _ = engine.poll_agent(id, QUICK_POLL_TIMEOUT).await;
    let before = engine.view(id)?;
    let identity = engine.identity(id)?;
    let name = &identity.name;
    // The service would take a worker that exits for one that has crashed.
    if harness::services().any(|service| service.is_worker(identity.process)) {
        fail!(Refused, "{name} runs in its CLI's background service; stop it there, with `claude stop`");
    }
    engine.store().check_writable().await.context("nothing has changed")?;
    _ = timeout(WRITER_TIMEOUT, engine.wait_while(id, |entry| entry.agent.queue.writing())).await;
    engine.change_agent(id, |agent| agent.begin_stop())??;
    if let Err(error) = end_agent(engine, &identity).await {
        engine.change_agent(id, |agent| agent.abandon_stop())?;
        return Err(error);
    }
    engine.command(|change| change.finish_stop(id, caller.name()));
    _ = engine.poll_agent(id, FIRST_POLL_TIMEOUT).await;
    engine.flush().await;
    // The process is known to have ended, even if its multiplexer is too slow to have been polled since.
    Ok(Agent { state: State::Gone, activity: None, ..engine.view(id).unwrap_or(before) })
}

/// Ends an agent, closes its pane, and takes it off the floor. `why` is given for the messages that this cancels.
pub async fn dismiss(caller: &Caller, id: AgentId, why: &str) -> Result<()> {
    let engine = &caller.engine;
    let read = |entry: &AgentEntry| (entry.identity.clone(), entry.has_ended(), entry.is_recognised());
    let Ok((identity, had_ended, is_recognised)) = engine.read_agent(id, read) else { return Ok(()) };
    if is_recognised && !had_ended {
        stop(caller, request::Stop { target: identity.name.clone() }).await?;
    }
    if let Ok(mux) = engine.muxes.get(identity.server)
        && let Ok(pane) = mux.pane(&identity.pane)
        && may_close(engine, &pane, &identity, had_ended)
    {
        let closed = mux.call(move |adapter| adapter.close(&pane.id)).await;
        mux.poll(FIRST_POLL_TIMEOUT).await;
        // A pane that had no shell has closed with its agent.
        closed.or_else(|error| if mux.pane(&identity.pane).is_ok() { Err(error) } else { Ok(()) })?;
    }
    let Identity { name, process, .. } = &identity;
    let has_ended = had_ended || exit_within(&[*process], EXIT_TIMEOUT).await;
    require!(has_ended, Failed, "{name} does not end; see to its process {}", process.pid);
    engine.command(|change| change.remove(id, why));
    Ok(())
}

/// Whether closing an agent's pane would end nothing of the person's, such as a suspended editor.
fn may_close(engine: &Engine, pane: &Pane, agent: &Identity, had_ended: bool) -> bool {
    let Ok(shell) = pane.pid.map_or(Ok(None), os::try_process) else { return false };
    let Some(shell) = shell else { return !had_ended };
    let Ok(jobs) = os::try_children(shell.key.pid) else { return os::has_ended(shell.key) && !had_ended };
    if !had_ended {
        return !jobs.iter().any(|job| job.stopped && job.key != agent.process);
    }
    jobs.is_empty()
        && occupant::is_shell(shell.key.pid, &engine.profiles())
        && occupant::cwd(shell.key) == agent.cwd
}

async fn end_agent(engine: &Engine, agent: &Identity) -> Result<()> {
    end_turn_in_daemon(engine, agent).await?;
    // These are listed first, since a process whose parent has ended can no longer be traced to the agent.
    let mut started = own_tree(engine, agent, vec![agent.process]).await?;
    let cli = cli_processes(engine, agent, &started);
    started.extend(lasting_commands(agent).await?);
    let reset_terminal = || {
        ending::reset_terminal(agent.process)
            .unwrap_or_else(|error| tracing::warn!("cannot reset the terminal of {}: {error}", agent.name));
    };
    // A reset after the exit would race with the shell's prompt.
    if engine.read_agent(agent.id, |entry| entry.agent.profile.stop.reset_terminal)? {
        reset_terminal();
    }
    cli.iter().copied().for_each(ending::terminate);
    if !exit_within(&cli, EXIT_TIMEOUT).await {
        tracing::warn!("{} did not exit within {EXIT_TIMEOUT:?}, and is killed", agent.name);
        started = own_tree(engine, agent, started).await?;
        reset_terminal();
        cli.iter().copied().for_each(ending::kill);
        let Identity { name, process: ProcessKey { pid, .. }, .. } = agent;
        require!(
            exit_within(&cli, KILL_TIMEOUT).await,
            Failed,
            "{name} does not end; see to its process {pid}"
        );
    }
    // A tool's processes go last: a hook that is ended while its CLI runs would let a held tool through.
    end_all(engine, agent, started).await
}

/// Ends the turn of an agent whose harness may run it in a daemon, where it would outlast the agent's process.
async fn end_turn_in_daemon(engine: &Engine, agent: &Identity) -> Result<()> {
    let (may_go_on, turn) = engine.read_agent(agent.id, |entry| {
        (entry.may_use_daemon() && entry.is_in_turn(), entry.identity.session.clone().zip(entry.turn.clone()))
    })?;
    let Some(harness) = harness::find(&agent.harness).filter(|_| may_go_on) else { return Ok(()) };
    let (name, process) = (agent.name.clone(), agent.process);
    blocking(move || {
        if !harness.daemon_may_run(process) {
            return Ok(());
        }
        let cause = match turn.map(|(session, turn)| harness.interrupt(process, &session, &turn)) {
            // A daemon that refuses has ended this turn already, or does not run it.
            Some(Err(error)) if error.code != ErrorCode::Refused => error.message,
            Some(_) => return Ok(()),
            None => "no hook has named the turn".to_owned(),
        };
        fail!(
            Refused,
            "the turn of {name} would go on in its daemon ({cause}); interrupt it in its pane first"
        )
    })
    .await
}

/// Returns the agent's process, and those in `tree` that are the same CLI in the same job, as behind npm's launcher.
fn cli_processes(engine: &Engine, agent: &Identity, tree: &[ProcessKey]) -> Vec<ProcessKey> {
    let profiles = engine.profiles();
    let job_of = |process| os::find(process).map(|found| found.group);
    let is_part = |process: &ProcessKey| {
        *process != agent.process
            && job_of(*process) == job_of(agent.process)
            && profiles.recognise(process.pid) == Some((&agent.harness, LaunchMode::Interactive))
    };
    tree.iter().copied().filter(is_part).chain([agent.process]).collect()
}
