//! Gives the state what a poll found, and puts the agents that it discovered on the floor.

use anyhow::Result;
use muxhive_core::delivery::Delivery;
use muxhive_core::light::Life;
use muxhive_core::profile::GENERIC;
use muxhive_core::report::Job;
use muxhive_core::stored::{Identity, LaunchSpec};
use muxhive_hooks::harness;

use muxhive_mux::Pane;
use muxhive_os as os;
use muxhive_protocol::{AgentId, PORT_VARIABLE};
use muxhive_state::{AgentEntry, Change, NewAgent, Purpose};

use super::poller::{Discovered, MuxPoll};
use crate::multiplexers::Multiplexer;
use crate::processes::config_folders;
use crate::processes::occupant::Occupant;

/// Applies a poll, and returns the deliveries that the writer is to start now.
pub fn apply(change: &mut Change, mux: &Multiplexer, poll: MuxPoll) -> Vec<(AgentId, Delivery)> {
    for (earlier, sleeper) in poll.sleepers {
        let replaced = change.running().find(|it| it.identity.process == earlier && !it.is_falling_asleep());
        if let Some(mut agent) = replaced.map(AgentEntry::id).and_then(|id| change.agent(id).ok()) {
            agent.fall_asleep(sleeper, Purpose::Sleep);
        }
    }
    let deliveries = poll.agents.into_iter().filter_map(|agent| Some((agent.id, change.apply_poll(agent)?)));
    let deliveries = deliveries.collect();
    for discovered in poll.discovered {
        let added = add_agent(change, mux, discovered);
        added.unwrap_or_else(|error| tracing::warn!("cannot add an agent: {error:#}"));
    }
    change.match_unmatched_hooks();
    deliveries
}

/// Puts a discovered agent on the floor. A detached agent that is already on the floor moves to the pane that shows it.
fn add_agent(change: &mut Change, mux: &Multiplexer, discovered: Discovered) -> Result<()> {
    let Discovered { pane, occupant, project, starting, in_view, job } = discovered;
    if give_to_sleeping_agent(change, mux, &occupant)? {
        return Ok(());
    }
    let has_moved = job.as_ref().is_some_and(|job| move_to_background_worker(change, &occupant.harness, job));
    if has_moved {
        mux.request_poll();
    }
    let is_same = |entry: &&AgentEntry| {
        let harness_matches = entry.identity.harness == occupant.harness || occupant.harness == GENERIC;
        entry.identity.process == occupant.process
            && !entry.has_ended()
            && (entry.is_recognised() || entry.is_on_floor() && harness_matches)
    };
    let known = change.watched().find(is_same).map(AgentEntry::id);
    if let Some(id) = known {
        let mut agent = change.agent(id)?;
        let is_in_pane = agent.identity.server == mux.server && agent.identity.pane == pane.id;
        if in_view && !is_in_pane && agent.agent.light.life() == Life::Detached {
            agent.move_to_pane(mux.kind, &mux.socket, mux.server, &pane.id);
            mux.request_poll();
        }
        return Ok(());
    }
    let id = watch_process(change, mux, &pane, occupant, starting)?;
    change.put_on_floor(id)?.set_project(project);
    mux.request_poll();
    Ok(job.map_or(Ok(()), |job| change.continue_job(id, &job))?)
}

/// Makes a CLI that a sleeper has started the process of the sleeping agent. Returns whether the CLI is dealt with,
/// which it also is while it may belong to an agent whose sleeper is not known yet.
fn give_to_sleeping_agent(change: &mut Change, mux: &Multiplexer, occupant: &Occupant) -> Result<bool> {
    let alike = || change.running_as(&occupant.harness).filter(|entry| entry.identity.server == mux.server);
    let has_started_it = |entry: &&AgentEntry| {
        entry.is_asleep() && os::ancestry(occupant.process.pid).any(|it| it.key == entry.identity.process)
    };
    let Some(id) = alike().find(has_started_it).map(AgentEntry::id) else {
        return Ok(alike().any(AgentEntry::is_falling_asleep));
    };
    change.agent(id)?.note_woken(occupant.process);
    mux.request_poll();
    Ok(true)
}

/// Starts to watch the process in a pane, noting how it was started. The caller decides whether to put it on the floor.
/// `starting` says that the process has only just started.
pub fn watch_process(
    change: &mut Change,
    mux: &Multiplexer,
    pane: &Pane,
    Occupant { harness, process, cwd }: Occupant,
    starting: bool,
) -> Result<AgentId> {
    let profile = change.profile(&harness)?;
    // The wrapper (`muxhive run`) has the person's own arguments, without those that it adds for this launch alone.
    let wrapper = muxhive_pty::invocation(process.pid);
    let arguments = wrapper.as_ref().map_or_else(|| os::arguments(process.pid), |it| it.command.clone());
    let variables = profile.start.variables.iter().map(String::as_str).chain([PORT_VARIABLE]);
    let assignment = |name: &str| Some(format!("{name}={}", os::variable(process.pid, name)?));
    let launch = LaunchSpec {
        arguments: profile.start.kept_arguments(&arguments),
        variables: variables.filter_map(assignment).collect(),
        wrapped: wrapper.is_some(),
        proxied: wrapper.is_some_and(|wrapper| wrapper.proxied),
        position: pane.position.clone(),
        ..LaunchSpec::default()
    };
    let identity = Identity {
        harness,
        process,
        mux: mux.kind,
        mux_socket: mux.socket.clone(),
        server: mux.server,
        pane: pane.id.clone(),
        cwd,
        ..Identity::default()
    };
    let started_at = change.now().saturating_sub(os::age(process).unwrap_or(0));
    let config_folders = config_folders(&identity);
    Ok(change.watch(NewAgent { identity, launch, config_folders, started_at, starting })?)
}

/// Makes `job`'s worker, a process of the harness's background service, the process of the agent whose
/// session it has taken over.
///
/// Returns false if the worker is on the floor already, or continues no agent on the floor.
pub fn move_to_background_worker(change: &mut Change, harness: &str, job: &Job) -> bool {
    let Some(service) = harness::find(harness).and_then(|harness| harness.service()) else { return false };
    if change.on_floor().any(|entry| entry.identity.process == job.worker) {
        return false;
    }
    let is_continued = |entry: &&AgentEntry| {
        let identity = &entry.identity;
        let had_earlier_id = job.earlier_session.as_ref().is_some_and(|earlier| entry.is_in_session(earlier));
        let has_left = || os::has_ended(identity.process) || service.is_viewer(identity.process);
        identity.harness == harness
            && (had_earlier_id || entry.is_in_session(&job.session))
            && (had_earlier_id && job.is_move || has_left())
            && os::find(identity.server).is_some()
    };
    let continued = change.on_floor().find(is_continued).map(AgentEntry::id);
    let Some(mut agent) = continued.and_then(|id| change.agent(id).ok()) else { return false };
    agent.move_to_worker(job);
    tracing::info!(agent = agent.identity.name, pid = job.worker.pid, "moved to the background service");
    true
}
