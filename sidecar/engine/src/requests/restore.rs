//! `restore`, which starts agents again that ended with their multiplexer, or were stopped.

use std::time::Duration;

use anyhow::{Context, Result};
use muxhive_core::profile::Profile;
use muxhive_core::stored::{AgentRow, LaunchSpec};
use muxhive_mux::Pane;
use muxhive_os as os;
use muxhive_protocol::request::hive::Restore;
use muxhive_protocol::{AgentId, AgentNote, Millis, Restored, State, fail, require};
use muxhive_state::{AgentEntry, FloorState};
use muxhive_store::agents;
use tokio::time::timeout;

use crate::caller::Caller;
use crate::chores;
use crate::engine::Engine;
use crate::launch::{Launch, Launcher};
use crate::multiplexers::FIRST_POLL_TIMEOUT;
use crate::processes::{ending, occupant};

/// How long an agent whose multiplexer has just ended gets to end too.
const EXIT_TIMEOUT: Duration = Duration::from_secs(5);

/// How long an agent that has started gets to load its session.
const LOAD_TIMEOUT: Duration = Duration::from_secs(30);

/// How long a new shell takes to print its prompt.
const SHELL_START_MS: Millis = 5000;

/// Starts the named agents again, or with no names all that were lost with their multiplexer.
pub async fn restore(caller: &Caller, Restore { names, dry_run }: Restore) -> Result<Restored> {
    let engine = &caller.engine;
    let launcher = Launcher::acquire(caller).await?;
    if !dry_run {
        engine.store().check_writable().await.context("nothing is restored")?;
    }
    // The first poll finds the agents that are back already, and the second reads their sessions.
    launcher.mux.poll(FIRST_POLL_TIMEOUT).await;
    launcher.mux.poll(FIRST_POLL_TIMEOUT).await;
    // This tells the state which multiplexers have ended, so that their agents count as lost.
    chores::tick(engine);
    let mut rows = if names.is_empty() { engine.query(|state, _| state.lost_agents()) } else { Vec::new() };
    for name in names {
        let wanted = name.clone();
        let row = engine.store().read(move |db| agents::last_named(db, &wanted)).await?;
        let Some(row) = row else {
            fail!(NotFound, "no agent was ever named {name:?}; `muxhive roster` lists the members")
        };
        let is_running = engine.query(|state, _| state.running_named(&name).is_some());
        if !is_running && rows.iter().all(|other| other.identity.id != row.identity.id) {
            rows.push(row);
        }
    }
    let mut outcome = Restored::default();
    for row in rows {
        let name = row.identity.name.clone();
        match restore_one(&launcher, caller.name(), &row, dry_run).await {
            Ok(restored) => outcome.restored.push(restored),
            Err(error) => outcome.failed.push(AgentNote { name, pane: None, note: format!("{error:#}") }),
        }
    }
    engine.flush().await;
    Ok(outcome)
}

/// Starts one stored agent again for the caller named `by`, and says how.
async fn restore_one(launcher: &Launcher<'_>, by: &str, row: &AgentRow, dry_run: bool) -> Result<AgentNote> {
    let engine = launcher.engine;
    let identity = &row.identity;
    let (command, session) = restart_command(row, &*engine.profiles().get(&identity.harness)?)?;
    let how = if session.is_some() { "with its conversation" } else { "in a new conversation" };
    let note = format!("{how}: {}", command.join(" "));
    if dry_run {
        return Ok(AgentNote { name: identity.name.clone(), pane: None, note });
    }
    let has_exited = ending::exit_within(&[identity.process], EXIT_TIMEOUT).await;
    require!(has_exited, Refused, "its process {} still runs; end that first", identity.process.pid);
    let id = match engine.query(|state, _| already_resumed(state, row)) {
        Some(id) => id,
        None => {
            let placeholder =
                launcher.mux.panes().into_iter().find(|it| is_placeholder(launcher, it, row, &command));
            let launch = Launch {
                title: identity.name.clone(),
                cwd: identity.cwd.clone().context("its folder is not known")?,
                command,
                prefix: command_prefix(&row.launch)?,
                adopt_as: identity.adopted.then(|| identity.harness.clone()),
                instead_of: placeholder.map(|pane| pane.id),
                ..Launch::default()
            };
            launcher.launch(launch).await?
        }
    };
    if session.is_some() {
        await_loaded_session(engine, id).await;
    }
    engine.command(|change| {
        change.continue_restored(id, row, session)?;
        change.log(id, by, "restore", how);
        let identity = &change.get(id)?.identity;
        Ok(AgentNote { name: identity.name.clone(), pane: Some(identity.pane.clone()), note })
    })
}

/// Waits until an agent whose harness `resumes_late` has loaded its session, so that no message gets there first.
async fn await_loaded_session(engine: &Engine, id: AgentId) {
    let mut hooked_at = None;
    let is_over = |state: &FloorState, now: Millis| {
        let Ok(entry) = state.get(id) else { return Some(()) };
        let is_held_up = matches!(entry.agent.light.state(), State::NeedsYou | State::Gone);
        hooked_at = hooked_at.or(entry.identity.hooked.then_some(now));
        let cannot_tell = !state.has_hooks_installed(entry) || is_held_up;
        (cannot_tell || entry.has_drawn_conversation(hooked_at, now)).then_some(())
    };
    _ = timeout(LOAD_TIMEOUT, engine.until(is_over)).await;
}

/// Returns the command that starts a stored agent again, and the session that it resumes, if it can resume one.
fn restart_command(row: &AgentRow, profile: &Profile) -> Result<(Vec<String>, Option<String>)> {
    let AgentRow { identity, launch, .. } = row;
    let rules = &profile.start;
    let program = if identity.adopted { &launch.arguments } else { &rules.command };
    if program.is_empty() {
        fail!(Refused, "its command is not known; start it, then run `muxhive name PANE {}`", identity.name);
    }
    if identity.adopted {
        return Ok((program.clone(), None));
    }
    let can_resume = launch.has_turns && !rules.resume.is_empty();
    let session = identity.session.clone().filter(|id| can_resume && !id.starts_with('-'));
    let resume = session.iter().flat_map(|session| rules.resume.iter().chain([session]));
    Ok((program.iter().chain(resume).chain(&launch.arguments).cloned().collect(), session))
}

/// Returns the words that give a command the variables and the wrapper that it had.
fn command_prefix(launch: &LaunchSpec) -> Result<Vec<String>> {
    let mut prefix = launch.variables.clone();
    if !prefix.is_empty() {
        prefix.insert(0, "env".into());
    }
    if launch.wrapped {
        prefix.extend([os::binary()?.to_string_lossy().into_owned(), "run".into()]);
        prefix.extend(launch.proxied.then(|| "--proxy".to_owned()));
        prefix.push("--".into());
    }
    Ok(prefix)
}

/// Finds an agent that something else has started again in the same session. Some CLIs name no session before a prompt.
fn already_resumed(state: &FloorState, row: &AgentRow) -> Option<AgentId> {
    let session = row.identity.session.as_ref()?;
    let mut same_harness = state.running_as(&row.identity.harness);
    let found = same_harness.find(|entry| match (&entry.identity.session, entry.title_session()) {
        (Some(reported), _) => reported == session,
        (None, Some(id_prefix)) => session.starts_with(id_prefix),
        (None, None) => os::arguments(entry.identity.process.pid).iter().any(|word| word.ends_with(session)),
    });
    found.map(AgentEntry::id)
}

/// Whether a pane was recreated where the agent was, and has not been used since.
///
/// tmux-resurrect leaves a shell in the agent's folder, and zellij a command that waits for Enter.
fn is_placeholder(launcher: &Launcher, pane: &Pane, row: &AgentRow, command: &[String]) -> bool {
    let Launcher { engine, mux, near, .. } = launcher;
    let is_callers_pane = near.as_ref() == Some(&pane.id);
    if mux.server == row.identity.server || is_callers_pane || pane.position != row.launch.position {
        return false;
    }
    let Ok(shell) = pane.pid.map_or(Ok(None), os::try_process) else { return false };
    let Some(shell) = shell else {
        let program = command.first().and_then(|program| program.rsplit('/').next());
        let rerun = pane.rerun_command.as_ref();
        return rerun.zip(program).is_some_and(|(rerun, program)| rerun.contains(program));
    };
    let is_watched = engine.query(|state, _| state.in_pane(mux.server, &pane.id).next().is_some());
    let is_idle = occupant::is_shell(shell.key.pid, &engine.profiles())
        && os::try_children(shell.key.pid).is_ok_and(|jobs| jobs.is_empty());
    // The person may have typed while no sidecar ran, but any typing makes the pane print.
    let started = engine.now().saturating_sub(os::age(shell.key).unwrap_or(Millis::MAX));
    let is_silent = pane.last_output.is_some_and(|printed| printed < started + SHELL_START_MS);
    let is_untouched = is_silent && !pane.focused && pane.last_input.is_none();
    is_idle && is_untouched && !is_watched && occupant::cwd(shell.key) == row.identity.cwd
}
