//! Agents coming onto the floor, moving, and leaving it.

use std::collections::BTreeSet;
use std::path::PathBuf;

use muxhive_core::delivery::guard::PaneSnapshot;
use muxhive_core::light::{Life, Light, Observation};
use muxhive_core::report::Job;
use muxhive_core::stored::{Identity, LaunchSpec};
use muxhive_core::turns::Turns;
use muxhive_core::usage::Meter;
use muxhive_protocol::{AgentId, Millis, MuxKind, ProcessKey};

use crate::model::unmatched::UNMATCHED_TTL_MS;
use crate::{AgentChange, AgentEntry, Change, FloorState, Result, Surroundings, Write};

/// How long an agent whose process has ended stays on the floor, for a resumed session to take its place.
const KEEP_ENDED_MS: Millis = 2 * 60_000;

/// How long a pane that is not on the floor stays watched after a request has named it.
const KEEP_NAMED_PANE_MS: Millis = 30_000;

/// A process that is to be watched.
pub struct NewAgent {
    /// Who the agent is. Its id and name are replaced.
    pub identity: Identity,
    /// How the process was started.
    pub launch: LaunchSpec,
    /// The config folders whose hooks the process reads.
    pub config_folders: Vec<PathBuf>,
    /// When the process started. Usage and turns from before then belong to a resumed session's history.
    pub started_at: Millis,
    /// Whether the process has only just started, so that its first state is news.
    pub starting: bool,
}

impl AgentEntry {
    /// Returns how long the entry is still watched, if it is about to be dropped.
    fn time_left(&self, now: Millis) -> Option<Millis> {
        let (since, span) = match self.asked_about_at {
            Some(asked_at) => (asked_at, KEEP_NAMED_PANE_MS),
            None if self.has_ended() => (self.agent.light.since(), KEEP_ENDED_MS),
            None => return None,
        };
        Some(span.saturating_sub(now.abs_diff(since)))
    }
}

impl FloorState {
    /// Returns when [`Change::tick`] next has to run, if nothing else happens first.
    pub fn next_deadline(&self, now: Millis) -> Option<Millis> {
        self.watched().filter_map(|entry| entry.time_left(now)).min().map(|left| now + left)
    }
}

impl Change<'_> {
    /// Starts to watch a process. It is not on the floor until [`Change::put_on_floor`] puts it there.
    pub fn watch(&mut self, new: NewAgent) -> Result<AgentId> {
        let profile = self.harnesses.profile(&new.identity.harness)?;
        let id = self.new_agent_id();
        let identity = Identity { id, name: new.identity.pane.clone(), ..new.identity };
        // `false`: no finished turn waits to be seen.
        let mut entry = AgentEntry::new(identity, profile, Light::new(new.starting, false, self.now));
        entry.agent.meter = Meter::since(new.started_at);
        entry.agent.quota.started_at = new.started_at;
        entry.agent.turns = Turns::since(new.started_at);
        entry.launch = new.launch;
        entry.config_folders = new.config_folders;
        entry.asked_about_at = Some(self.now);
        if new.starting {
            entry.attention.debounce.notify_next_state();
        }
        self.state.agents.insert(id, entry);
        Ok(id)
    }

    pub(crate) fn new_agent_id(&mut self) -> AgentId {
        self.state.last_ids.agent += 1;
        AgentId(self.last_ids.agent)
    }

    /// Puts a watched agent on the floor under a name of its own. The pane's previous agent leaves the floor.
    pub fn put_on_floor(&mut self, id: AgentId) -> Result<AgentChange<'_>> {
        let entry = self.get(id)?;
        if entry.is_on_floor() {
            return self.agent(id);
        }
        let stays = |other: &AgentEntry| match other.has_ended() {
            true => other.has_inheritable_state() || self.has_task(&other.identity.name),
            false => other.id() == id || other.is_recognised(),
        };
        let in_pane = self.in_pane(entry.identity.server, &entry.identity.pane);
        let replaced = in_pane.filter(|other| other.id() != id && !stays(other));
        for other in replaced.map(AgentEntry::id).collect::<Vec<_>>() {
            self.remove(other, "another program took its pane");
        }
        let name = self.free_name(&self.get(id)?.identity);
        let entry = self.entry_mut(id)?;
        let line = format!("{name} joined: {} in {}", entry.identity.harness, entry.identity.pane);
        entry.identity.name = name;
        entry.asked_about_at = None;
        self.info(line);
        self.agent(id)
    }

    /// Stops watching an agent, and cancels its queue and its steers. `why` goes into the notices.
    pub fn remove(&mut self, id: AgentId, why: &str) {
        let Some(name) = self.name_of(id) else { return };
        self.cancel_waiting(id, why);
        self.run_rules(id);
        if let Some(entry) = self.state.agents.remove(&id).filter(AgentEntry::is_on_floor) {
            self.info(format!("{name} left: {why}"));
            self.store(Write::AgentLeft(id, self.now));
            self.remember_exited(entry.row());
        }
    }

    /// Makes the process of an adopted agent count as this harness.
    pub fn set_harness(&mut self, id: AgentId, harness: &str) -> Result<()> {
        let profile = self.harnesses.profile(harness)?;
        let entry = self.entry_mut(id)?;
        entry.identity.harness = harness.to_owned();
        entry.agent.profile = profile;
        Ok(())
    }

    /// Runs the rules for the agents of a multiplexer that is not being polled, so that their timers advance and the
    /// gap is not taken for a jump of the clock. Their snapshots age, so nothing is typed before the next poll.
    pub fn pass_time_unpolled(&mut self, server: ProcessKey) {
        let now = self.now;
        for id in self.ids(|entry| entry.identity.server == server && !entry.has_ended()) {
            _ = self.entry_mut(id).map(|entry| entry.agent.handle_clock_jump(now));
        }
    }

    /// Lets time pass: agents whose multiplexer is among `ended_servers` end, and what has expired is dropped.
    pub fn tick(&mut self, ended_servers: &BTreeSet<ProcessKey>) {
        let now = self.now;
        for id in self.ids(|entry| ended_servers.contains(&entry.identity.server) && !entry.has_ended()) {
            if let Ok(entry) = self.entry_mut(id) {
                let dead = Observation { life: Life::Dead, ..Observation::default() };
                entry.agent.observe(dead, PaneSnapshot { at: now, ..PaneSnapshot::default() }, now);
            }
        }
        self.classify_exits(ended_servers);
        self.tick_accounts();
        for id in self.ids(|entry| entry.time_left(now) == Some(0)) {
            self.remove(id, "the agent has left the floor");
        }
        self.state.unmatched.retain(|hook| now.abs_diff(hook.arrived_at) < UNMATCHED_TTL_MS);
    }
}

impl AgentChange<'_> {
    /// Keeps a pane that is not on the floor watched for a while longer.
    pub fn keep_watching(&mut self) {
        self.entry.asked_about_at = self.asked_about_at.map(|_| self.now);
    }

    /// Marks the agent as one whose process does not show its harness. `restore` will run `command` again.
    pub fn adopt(&mut self, command: Vec<String>) {
        self.entry.identity.adopted = true;
        self.entry.launch.arguments = command;
    }

    /// Notes that another pane now shows the agent's session.
    pub fn move_to_pane(&mut self, mux: MuxKind, socket: &str, server: ProcessKey, pane: &str) {
        let identity = &mut self.entry.identity;
        identity.mux = mux;
        identity.mux_socket = socket.to_owned();
        identity.server = server;
        identity.pane = pane.to_owned();
    }

    /// Makes a worker of Claude Code's background service the agent's process. It keeps its name, queue and leash.
    pub fn move_to_worker(&mut self, job: &Job) {
        if self.has_ended() {
            // `false`: the worker does not count as starting up.
            self.entry.agent.light = Light::new(false, self.agent.light.unseen, self.now);
            self.abandon_stop();
        }
        let identity = &mut self.entry.identity;
        identity.process = job.worker;
        identity.session = Some(job.session.clone());
        identity.transcript = None;
        identity.hooked = false;
        identity.adopted = false;
    }

    /// Notes the agent's folder, branch and ports.
    pub fn set_surroundings(&mut self, surroundings: Surroundings) {
        self.entry.surroundings = surroundings;
    }

    /// Notes the name of the repository or the folder in which the agent works.
    pub fn set_project(&mut self, project: Option<String>) {
        self.entry.identity.project = project;
    }

    /// Notes which config folders the agent's process reads.
    pub fn set_config_folders(&mut self, folders: Vec<PathBuf>) {
        self.entry.config_folders = folders;
    }

    /// Notes when the next of the agent's schedules runs.
    pub fn set_next_run(&mut self, at: Option<Millis>) {
        self.entry.next_run_at = at;
    }
}
