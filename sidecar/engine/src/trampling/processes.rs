//! Works out whether a signal would reach another agent or the multiplexer. Nothing here sends one.

use std::collections::BTreeSet;

use anyhow::Result;
use muxhive_core::profile::LaunchMode;
use muxhive_core::stored::Identity;
use muxhive_hooks::gate::hazard::Victims;
use muxhive_hooks::profiles::Profiles;
use muxhive_os::{self as os, Process};
use muxhive_protocol::AgentId;
use muxhive_state::Harm;

use super::search;
use crate::blocking::blocking;
use crate::engine::Engine;

/// How far below an agent's launcher the program that it starts may be.
const LAUNCHER_DEPTH: usize = 3;

/// Returns the other agents, and the multiplexer, that an agent's signals would reach.
pub async fn harms(engine: &Engine, agent: AgentId, victims: Vec<Victims>) -> Result<BTreeSet<Harm>> {
    if victims.is_empty() {
        return Ok(BTreeSet::new());
    }
    let agents: Vec<Identity> =
        engine.query(|state, _| state.protected().map(|it| it.identity.clone()).collect());
    let profiles = engine.profiles();
    blocking(move || {
        let others = Vec::from_iter(agents.iter().filter(|other| other.id != agent));
        let servers = BTreeSet::from_iter(agents.iter().map(|it| it.server));
        let mut vital =
            Vec::from_iter(servers.into_iter().filter_map(os::find).map(|it| (it, Harm::Multiplexer)));
        for other in &others {
            vital.extend(up_to_pane(other).into_iter().map(|it| (it, Harm::Agent(other.name.clone()))));
        }
        let mut harms = BTreeSet::new();
        for victims in &victims {
            let pids = match victims {
                Victims::Process(pid) => BTreeSet::from([*pid]),
                Victims::Matching(searches) => search::matching(searches)?,
                Victims::Group(_) | Victims::All => BTreeSet::new(),
            };
            let is_hit = |process: &Process| {
                *victims == Victims::All
                    || *victims == Victims::Group(process.group)
                    || pids.contains(&process.key.pid)
            };
            harms.extend(vital.iter().filter(|(process, _)| is_hit(process)).map(|(_, harm)| harm.clone()));
            let served = pids.iter().flat_map(|pid| agents_run_by(*pid, &others, &profiles));
            harms.extend(served.map(|other| Harm::Agent(other.name.clone())));
        }
        Ok(harms)
    })
    .await
}

/// Returns an agent's process, and those between it and the multiplexer, such as its pane's shell.
fn up_to_pane(agent: &Identity) -> Vec<Process> {
    let Some(process) = os::find(agent.process) else { return Vec::new() };
    let mut line = Vec::from_iter(os::ancestry(process.key.pid));
    line.truncate(line.iter().position(|it| it.key == agent.server).unwrap_or(1));
    line
}

/// Returns the agents for which a process is the CLI itself: the program that a launcher has started, or a daemon.
fn agents_run_by<'a>(pid: u32, agents: &[&'a Identity], profiles: &Profiles) -> Vec<&'a Identity> {
    let Some((harness, mode)) = profiles.recognise(pid) else { return Vec::new() };
    let above = Vec::from_iter(os::ancestry(pid).take(LAUNCHER_DEPTH).map(|process| process.key));
    let is_run = |agent: &&Identity| match mode {
        LaunchMode::Daemon => true,
        LaunchMode::Interactive => above.contains(&agent.process),
        LaunchMode::Headless => false,
    };
    agents.iter().copied().filter(|agent| agent.harness == harness).filter(is_run).collect()
}
