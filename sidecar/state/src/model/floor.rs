//! The whole state, how it is restored, and its basic queries.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::delivery::QueuedMessage;
use muxhive_core::lanes::Lanes;
use muxhive_core::profile::Profile;
use muxhive_core::stored::AgentRow;
use muxhive_core::turns::{TurnState, Turns};
use muxhive_protocol::{AgentId, Error, Limits, MessageId, Millis, ProcessKey, State, Style, error};

use super::hosts::FarHost;
use super::notice::ShownNotice;
use super::quota::{AccountKey, AccountState, QuotaSettings};
use super::unmatched::Unmatched;
use crate::{AgentEntry, Harnesses, HiveStatus, Result};

/// The parts of the config that the state's rules use.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The limits of every agent that has none of its own.
    pub limits: Limits,
    /// How many places each lane has, by its name.
    pub lane_sizes: BTreeMap<String, u32>,
    /// How the floor is drawn.
    pub style: Style,
    /// The states that the person is notified of.
    pub notify_on: Vec<State>,
    /// How long after their last input the person counts as away from the pane.
    pub away_seconds: u64,
    /// What is done about a plan's usage limits.
    pub quota: QuotaSettings,
    /// How full a context is when it is compacted, in percent.
    pub compact_at: Option<u8>,
}

/// What an earlier sidecar left in the store.
#[derive(Default)]
pub struct Stored {
    /// The agents that were on the floor, each with its recent messages.
    pub agents: Vec<(AgentRow, Vec<QueuedMessage>)>,
    /// The agents that left most recently, the latest first.
    pub exited: Vec<AgentRow>,
    /// What was known of each agent's running turn and its last one.
    pub turns: BTreeMap<AgentId, TurnState>,
    /// The ids that must not be given out again.
    pub last_ids: LastIds,
}

/// The highest id of each kind that has been given out.
#[derive(Clone, Copy, Default)]
pub struct LastIds {
    /// The highest id of an agent.
    pub agent: i64,
    /// The highest id of a message.
    pub message: i64,
    /// The highest id of a line of the log.
    pub log: i64,
}

/// Every agent that is watched, and the notices on the floor.
pub struct FloorState {
    pub(crate) agents: BTreeMap<AgentId, AgentEntry>,
    /// The agents that left most recently, so that a resumed session gets its name and its leash back.
    pub(crate) exited: VecDeque<AgentRow>,
    /// The hooks that wait for their agent to be found, the oldest first.
    pub(crate) unmatched: VecDeque<Unmatched>,
    pub(crate) notices: VecDeque<ShownNotice>,
    pub(crate) lanes: Lanes,
    pub(crate) accounts: BTreeMap<AccountKey, AccountState>,
    /// What the hive has published about each name.
    pub(crate) hive: BTreeMap<String, HiveStatus>,
    /// What the `hosts` feature has published about each host, by its number.
    pub(crate) hosts: BTreeMap<u32, FarHost>,
    pub(crate) harnesses: Arc<dyn Harnesses>,
    pub(crate) settings: Settings,
    /// The config folders that hold muxhive's hooks, each with its harness.
    pub(crate) hook_folders: BTreeSet<(String, PathBuf)>,
    /// When the last hook of each harness arrived, by the harness's id.
    pub(crate) last_hook_at: BTreeMap<String, Millis>,
    pub(crate) last_ids: LastIds,
    pub(crate) store_fails: bool,
    /// When this sidecar started, which is later than its process did if an upgrade has replaced it in place.
    pub(crate) started_at: Millis,
}

impl FloorState {
    /// Rebuilds the floor as the store last knew it. The first poll of each pane brings it up to date.
    pub fn restore(mut stored: Stored, harnesses: Arc<dyn Harnesses>, now: Millis) -> Result<Self> {
        let mut agents = BTreeMap::new();
        for (row, messages) in stored.agents {
            let mut entry = AgentEntry::from_row(&row, &*harnesses, now)?;
            messages.into_iter().for_each(|message| entry.agent.queue.recover(message));
            entry.agent.turns = Turns::restore(stored.turns.remove(&entry.id()), now);
            entry.saved = Some(row);
            agents.insert(entry.id(), entry);
        }
        Ok(Self {
            agents,
            exited: stored.exited.into(),
            unmatched: Default::default(),
            notices: VecDeque::new(),
            lanes: Lanes::default(),
            accounts: BTreeMap::new(),
            hive: BTreeMap::new(),
            hosts: BTreeMap::new(),
            harnesses,
            settings: Settings::default(),
            hook_folders: BTreeSet::new(),
            last_hook_at: BTreeMap::new(),
            last_ids: stored.last_ids,
            store_fails: false,
            started_at: now,
        })
    }

    /// Returns the agent with this id, which may be one that is watched without being on the floor.
    pub fn get(&self, id: AgentId) -> Result<&AgentEntry> {
        self.agents.get(&id).ok_or_else(gone_error)
    }

    /// Returns every agent that is watched, on the floor or not.
    pub fn watched(&self) -> impl Iterator<Item = &AgentEntry> {
        self.agents.values()
    }

    /// Returns the agents on the floor, including those that have just ended.
    pub fn on_floor(&self) -> impl Iterator<Item = &AgentEntry> {
        self.watched().filter(|entry| entry.is_on_floor())
    }

    /// Returns the agents on the floor whose processes still run.
    pub fn running(&self) -> impl Iterator<Item = &AgentEntry> {
        self.on_floor().filter(|entry| !entry.has_ended())
    }

    /// Returns the running agents of the harness with this id.
    pub fn running_as<'a>(&'a self, harness: &'a str) -> impl Iterator<Item = &'a AgentEntry> {
        self.running().filter(move |entry| entry.identity.harness == harness)
    }

    /// Returns the agents that are watched in one pane of one multiplexer.
    pub fn in_pane<'a>(&'a self, server: ProcessKey, pane: &'a str) -> impl Iterator<Item = &'a AgentEntry> {
        self.watched().filter(move |entry| entry.identity.server == server && entry.identity.pane == pane)
    }

    /// Returns the agent whose queue has this message.
    pub fn recipient(&self, message: MessageId) -> Option<&AgentEntry> {
        self.watched().find(|entry| entry.agent.queue.get(message).is_some())
    }

    /// Returns the profile in force for the harness with this id.
    pub fn profile(&self, harness: &str) -> Result<Arc<Profile>> {
        self.harnesses.profile(harness)
    }

    /// Returns the settings in force.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Returns the config folders that hold muxhive's hooks, each with its harness.
    pub fn hook_folders(&self) -> &BTreeSet<(String, PathBuf)> {
        &self.hook_folders
    }

    /// Returns how long ago each harness's last hook arrived.
    pub fn hook_ages(&self, now: Millis) -> BTreeMap<String, Millis> {
        self.last_hook_at.iter().map(|(harness, at)| (harness.clone(), now.saturating_sub(*at))).collect()
    }

    /// Returns when this sidecar started.
    pub fn started_at(&self) -> Millis {
        self.started_at
    }
}

/// Returns the error for an id that no watched agent has.
pub(crate) fn gone_error() -> Error {
    error!(NotFound, "that agent has left the floor")
}
