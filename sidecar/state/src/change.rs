//! The two handles through which the state is changed: one for the floor, and one for a single agent.

use std::collections::BTreeSet;
use std::ops::Deref;
use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::secrets;
use muxhive_protocol::{AgentId, LogEntry, Millis};

use crate::model::floor::gone_error;
use crate::{AgentEntry, Effect, FloorState, Harnesses, Result, Settings, Write};

/// How many characters of a log line's detail are kept.
const MAX_DETAIL_CHARS: usize = 4000;

/// One event in progress. It can be queried like the state, and has the commands that concern the whole floor.
pub struct Change<'a> {
    pub(crate) state: &'a mut FloorState,
    pub(crate) now: Millis,
    pub(crate) effects: Vec<Effect>,
    /// The agents whose rules have to run before the event ends.
    pub(crate) touched: BTreeSet<AgentId>,
}

/// One agent during an event. It can be read like the agent's entry, and has the commands that concern it alone.
pub struct AgentChange<'a> {
    pub(crate) entry: &'a mut AgentEntry,
    pub(crate) now: Millis,
}

impl Deref for Change<'_> {
    type Target = FloorState;

    fn deref(&self) -> &FloorState {
        self.state
    }
}

impl Deref for AgentChange<'_> {
    type Target = AgentEntry;

    fn deref(&self) -> &AgentEntry {
        self.entry
    }
}

impl FloorState {
    /// Applies an event, runs the rules for the agents that it touched, and returns its result with the effects.
    pub fn apply<T>(&mut self, now: Millis, event: impl FnOnce(&mut Change) -> T) -> (T, Vec<Effect>) {
        let mut change = Change { state: self, now, effects: Vec::new(), touched: BTreeSet::new() };
        let result = event(&mut change);
        while let Some(&id) = change.touched.first() {
            change.run_rules(id);
        }
        change.advance_lanes();
        change.prune_notices();
        (result, change.effects)
    }
}

impl Change<'_> {
    /// Returns the time of the event.
    pub fn now(&self) -> Millis {
        self.now
    }

    /// Returns the handle for changing one agent.
    pub fn agent(&mut self, id: AgentId) -> Result<AgentChange<'_>> {
        let now = self.now;
        self.entry_mut(id).map(|entry| AgentChange { entry, now })
    }

    /// Returns an agent's entry for a change, after which its rules run.
    pub(crate) fn entry_mut(&mut self, id: AgentId) -> Result<&mut AgentEntry> {
        let entry = self.state.agents.get_mut(&id).ok_or_else(gone_error)?;
        self.touched.insert(id);
        Ok(entry)
    }

    /// Returns the ids of the watched agents that `pick` accepts, so that they can be changed one by one.
    pub fn ids(&self, pick: impl Fn(&AgentEntry) -> bool) -> Vec<AgentId> {
        self.watched().filter(|entry| pick(entry)).map(AgentEntry::id).collect()
    }

    /// Adds a line to the sidecar's log file.
    pub(crate) fn info(&mut self, line: String) {
        self.effects.push(Effect::Info(line));
    }

    /// Asks the store for a write.
    pub(crate) fn store(&mut self, write: Write) {
        self.effects.push(Effect::Store(write));
    }

    /// Puts new settings in force.
    pub fn set_settings(&mut self, settings: Settings) {
        for entry in self.state.agents.values_mut() {
            // If a poll were applied before the limits are set, it would reset what has been spent.
            entry.set_default_limits(settings.limits);
            self.touched.insert(entry.id());
        }
        self.state.settings = settings;
    }

    /// Puts reloaded profiles in force, also for the agents that are already watched.
    pub fn set_harnesses(&mut self, harnesses: Arc<dyn Harnesses>) {
        for entry in self.state.agents.values_mut() {
            if let Ok(profile) = harnesses.profile(&entry.identity.harness) {
                entry.agent.profile = profile;
                self.touched.insert(entry.id());
            }
        }
        self.state.harnesses = harnesses;
    }

    /// Notes which config folders hold muxhive's hooks.
    pub fn set_hook_folders(&mut self, folders: BTreeSet<(String, PathBuf)>) {
        self.state.hook_folders = folders;
    }

    /// Notes whether the store's last write failed. Nothing is typed while it fails.
    pub fn set_store_fails(&mut self, fails: bool) {
        self.state.store_fails = fails;
    }

    /// Adds a line about an agent to the log of who did what, and returns the line's id.
    pub fn log(&mut self, agent: AgentId, by: &str, action: &str, detail: &str) -> i64 {
        let name = self.name_of(agent).unwrap_or_default();
        self.add_log_line(agent, name, by, action, detail)
    }

    /// Adds a line to the log about a name, whose agent need not be on the floor.
    pub fn log_about(&mut self, name: &str, by: &str, action: &str, detail: &str) {
        // Ids start at 1, so 0 stands for no agent.
        let agent = self.named(name).map_or(AgentId(0), AgentEntry::id);
        self.add_log_line(agent, name.to_owned(), by, action, detail);
    }

    fn add_log_line(&mut self, agent: AgentId, name: String, by: &str, action: &str, detail: &str) -> i64 {
        self.state.last_ids.log += 1;
        let id = self.last_ids.log;
        let detail = secrets::mask_and_cut(detail, MAX_DETAIL_CHARS);
        let line = LogEntry { id, at: self.now, agent: name, by: by.into(), action: action.into(), detail };
        self.store(Write::Log(agent, line));
        id
    }
}
