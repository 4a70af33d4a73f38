//! One watched agent: who it is, its light, queue and leash, and what its pane last showed.

use std::path::PathBuf;
use std::sync::Arc;

use muxhive_core::Agent;
use muxhive_core::debounce::NoticeDebounce;
use muxhive_core::light::{Life, Light};
use muxhive_core::profile::{Ability, GENERIC, Profile, SHELL};
use muxhive_core::screen::{Capture, Reading};
use muxhive_core::stored::{AgentRow, Identity, LaunchSpec, Marks};
use muxhive_protocol::{AgentId, Degraded, Limits, MessageId, Millis};

use super::approvals::Approvals;
use super::quota::QuotaWaits;
use super::refusals::Refusals;
use super::trampling::Footprint;
use crate::{Cause, Harnesses, Result, WorktreeStatus};

/// A capture of a pane, and what the screen rules read in it.
#[derive(Debug)]
pub struct Screen {
    /// The pane's title, text and cursor.
    pub capture: Capture,
    /// What the screen rules read in the capture.
    pub reading: Reading,
    /// When the pane's text last changed, or 0 if it has not since the first poll.
    pub changed_at: Millis,
}

/// Where an agent works.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Surroundings {
    /// The working directory of the agent's process.
    pub cwd: Option<String>,
    /// The git branch that is checked out in the working directory.
    pub branch: Option<String>,
    /// The TCP ports on which the programs that the agent has started listen.
    pub ports: Vec<u16>,
}

/// Which notices the person has had about one agent, and their snooze and unread marks on it.
#[derive(Default)]
pub(crate) struct Attention {
    pub marks: Marks,
    pub debounce: NoticeDebounce,
    /// When a state began that was not announced because its pane was in focus. The person may have walked away.
    pub unannounced_since: Option<Millis>,
}

impl Attention {
    pub fn is_snoozed(&self, now: Millis) -> bool {
        now < self.marks.snoozed_until
    }
}

/// One watched agent. Outside this crate it can only be read.
#[derive(Default)]
pub struct AgentEntry {
    /// Who the agent is, and where it runs.
    pub identity: Identity,
    /// The agent's light, queue, leash and usage.
    pub agent: Agent,
    /// How the agent was started, for `restore`.
    pub launch: LaunchSpec,
    /// Whether a person has the agent's pane in focus.
    pub focused: bool,
    /// The pane's latest screen, or `None` while the pane cannot be read.
    pub screen: Option<Arc<Screen>>,
    /// The harness's id for the agent's latest turn.
    pub turn: Option<String>,
    /// The agent's folder, branch and ports.
    pub surroundings: Surroundings,
    /// Whether `muxhive run` gave the agent its hooks.
    pub hooks_at_launch: bool,
    /// What the agent has edited, and the command that it was refused for another's sake.
    pub footprint: Footprint,
    /// The config folders whose hooks the agent's process reads.
    pub config_folders: Vec<PathBuf>,
    /// When the next of the agent's schedules runs.
    pub next_run_at: Option<Millis>,
    /// What the floor shows of the agent's worktree.
    pub worktree: WorktreeStatus,
    /// How many things the agent's prompt and tools wait for in their hooks, such as a snapshot of its worktree.
    pub hook_holds: u32,
    /// Whether the agent is known to have had no turn since it last came to rest.
    pub(crate) is_between_turns: bool,
    /// The message that is being typed, once the beginning of its turn has been published.
    pub(crate) typed_prompt: Option<MessageId>,
    /// When a request last named this pane, if that is the only reason to watch it. It is then not on the floor.
    pub(crate) asked_about_at: Option<Millis>,
    /// Whether a hook has come from below the agent's own process, which shows that no daemon runs its turns.
    pub(crate) runs_own_hooks: bool,
    pub(crate) refusals: Refusals,
    /// The change between awake and asleep that is under way.
    pub(crate) transition: Option<super::sleep::Transition>,
    /// What the agent's processes used when they were last measured.
    pub(crate) resources: super::sleep::Resources,
    /// The transcript that last gave a receipt.
    pub(crate) receipt_from: Option<PathBuf>,
    /// The latest line from `muxhive report --log`.
    pub(crate) reported_line: Option<String>,
    /// The latest percentage from `muxhive report --progress`.
    pub(crate) progress: Option<u8>,
    /// Whether the harness reports that a shell command runs on while the agent rests.
    pub(crate) has_background_shell: bool,
    pub(crate) approvals: Approvals,
    pub(crate) attention: Attention,
    pub(crate) quota_waits: QuotaWaits,
    /// Whether the wrapper's proxy has counted any tokens.
    pub(crate) proxy_has_usage: bool,
    /// Whether the agent's model requests go around the wrapper's proxy.
    pub(crate) bypasses_proxy: bool,
    /// What is wrong with reading the pane, and since when.
    pub(crate) read_error: Option<(Degraded, Millis)>,
    /// Whether the person has been told that the agent's screen is not recognised.
    pub(crate) screen_notice_shown: bool,
    /// Whether the person has been told that a turn went by without hooks, so that the leash did not bind.
    pub(crate) missed_hooks_notice_shown: bool,
    /// Notices about the agent that are shown when its rules next run.
    pub(crate) pending_notices: Vec<(Cause, String)>,
    /// The row that was last given to the store.
    pub(crate) saved: Option<AgentRow>,
}

impl AgentEntry {
    pub(crate) fn new(identity: Identity, profile: Arc<Profile>, light: Light) -> Self {
        Self { identity, agent: Agent::new(profile, light), ..Self::default() }
    }

    /// Makes the entry of a stored agent, with an empty queue.
    pub(crate) fn from_row(row: &AgentRow, harnesses: &dyn Harnesses, now: Millis) -> Result<Self> {
        let profile = harnesses.profile(&row.identity.harness).or_else(|_| harnesses.profile(GENERIC))?;
        // `false`: a stored agent is not one that has only just started.
        let mut entry = Self::new(row.identity.clone(), profile, Light::new(false, row.unseen, now));
        entry.attention.marks = row.marks.clone();
        entry.footprint.edits = row.edits.clone();
        entry.launch = row.launch.clone();
        let agent = &mut entry.agent;
        agent.queue.held = row.held;
        agent.queue.failing = row.failing;
        agent.leash = row.leash.clone();
        agent.meter = row.meter.clone();
        agent.quota = row.quota.clone();
        agent.has_instructions = row.has_instructions;
        agent.prompted_at = row.prompted_at;
        agent.interrupted = row.interrupted;
        Ok(entry)
    }

    /// Returns the part of the agent that is stored.
    pub(crate) fn row(&self) -> AgentRow {
        let agent = &self.agent;
        AgentRow {
            identity: self.identity.clone(),
            held: agent.queue.held,
            failing: agent.queue.failing,
            unseen: agent.light.unseen,
            leash: agent.leash.clone(),
            meter: agent.meter.clone(),
            quota: agent.quota.clone(),
            marks: self.attention.marks.clone(),
            edits: self.footprint.edits.clone(),
            has_instructions: agent.has_instructions,
            prompted_at: agent.prompted_at,
            interrupted: agent.interrupted,
            launch: self.launch.clone(),
        }
    }

    /// Returns the agent's id.
    pub fn id(&self) -> AgentId {
        self.identity.id
    }

    /// Whether the agent is on the floor, and not only watched because a request named its pane.
    pub fn is_on_floor(&self) -> bool {
        self.asked_about_at.is_none()
    }

    /// Whether the agent's process has ended. It stays on the floor for a while, for a resumed session to continue.
    pub fn has_ended(&self) -> bool {
        self.agent.light.life() == Life::Dead
    }

    /// Whether the entry is a shell, into which nothing is ever typed.
    pub fn is_shell(&self) -> bool {
        self.identity.harness == SHELL
    }

    /// Whether a profile recognised the agent's own process as a harness.
    pub fn is_recognised(&self) -> bool {
        !self.identity.adopted && self.has_screen_rules()
    }

    pub(crate) fn has_screen_rules(&self) -> bool {
        !self.is_shell() && self.identity.harness != GENERIC
    }

    /// Whether the agent is known to run on this machine. One that is read only from its screen may be behind ssh.
    pub fn is_local(&self) -> bool {
        !self.identity.adopted || self.identity.hooked
    }

    /// Whether the agent can run `muxhive mail read` against this sidecar.
    pub fn fetches_mail(&self) -> bool {
        self.agent.profile.can(Ability::FetchMail) && self.is_local()
    }

    /// Whether the agent has a queue or a leash that a successor would take over.
    pub(crate) fn has_inheritable_state(&self) -> bool {
        self.agent.queue.open_count() > 0 || self.agent.queue.held || !self.agent.leash.is_empty()
    }

    /// Returns what the screen rules read in the pane's latest screen.
    pub fn reading(&self) -> Option<&Reading> {
        self.screen.as_ref().map(|screen| &screen.reading)
    }

    /// Returns the start of the agent's session id, if its pane's title shows that.
    pub fn title_session(&self) -> Option<&str> {
        self.reading()?.session.as_deref()
    }

    /// Returns what the pane's title or screen says the conversation is about.
    pub(crate) fn topic(&self) -> Option<String> {
        self.reading()?.topic.clone()
    }

    /// Returns how many tasks run in the background, by whichever of hooks, screen and report tells of most.
    pub fn background(&self) -> u32 {
        let on_screen = self.reading().map_or(0, |reading| reading.background);
        self.agent.light.background().max(on_screen).max(self.has_background_shell.into())
    }

    /// Whether the agent is in this session.
    pub fn is_in_session(&self, session: &str) -> bool {
        self.identity.session.as_deref() == Some(session)
    }

    /// Returns why no hook drives the agent's light, if none does, given whether its hooks are installed.
    pub fn hook_problem(&self, installed: bool) -> Option<Degraded> {
        let profile = &self.agent.profile;
        match (self.identity.hooked, self.agent.light.missed_hooks) {
            (true, false) => None,
            _ if !self.has_screen_rules() => None,
            _ if self.identity.adopted || !profile.can(Ability::Hook) => Some(Degraded::ScreenOnly),
            _ if !installed && !self.hooks_at_launch => Some(Degraded::NoHooks),
            (false, _) if profile.process.has_daemon() && self.title_session().is_none() => {
                Some(Degraded::Untied)
            }
            (_, missed) => missed.then_some(Degraded::NoHooks),
        }
    }

    /// Whether the agent has a leash that its last turn ignored, because no hook came.
    pub(crate) fn leash_missed_hooks(&self) -> bool {
        self.agent.light.missed_hooks && !self.agent.leash.is_empty()
    }

    /// Gives the agent the config's limits, if it has hooks that can enforce them.
    pub(crate) fn set_default_limits(&mut self, limits: Limits) {
        let profile = &self.agent.profile;
        let binds = self.identity.hooked && profile.can(Ability::Hold);
        self.agent.control_state.default_limits = if binds { limits } else { Limits::default() };
    }
}
