//! What the floor shows.

use serde::{Deserialize, Serialize};

use crate::{Activity, Degraded, Evidence, Hold, Membership, Millis, State, Station, Style, Totals, words};

words! {
    /// What the operator has asked of an agent, and whether it has taken effect.
    #[derive(Default)]
    Control {
        /// The agent is neither paused nor halted.
        #[default]
        None,
        /// The agent will be paused before its next tool.
        Pausing,
        /// The agent runs no tool until it is resumed.
        Paused,
        /// The agent's turn will end at its next hook that can end it.
        Halting,
        /// The agent's turn has been ended, and its queue is held.
        Halted,
        /// A newer peer names a control that this version lacks.
        Unknown,
    } else Unknown
}

words! {
    /// A kind of multiplexer.
    #[derive(Default)]
    MuxKind {
        /// A tmux server, whose pane ids look like `%3`.
        #[default]
        Tmux,
        /// A zellij session, whose pane ids look like `terminal_3`.
        Zellij,
        /// A newer peer names a multiplexer that this version lacks.
        Unknown,
    } else Unknown
}

/// An agent's id in the store.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct AgentId(pub i64);

/// One agent, as `status` and the floor show it. Every string may hold anything: escape it where it is drawn.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Agent {
    /// The agent's id in the store, which outlasts a rename.
    pub id: AgentId,
    /// The name by which commands address the agent.
    pub name: String,
    /// The id of the agent's profile, such as `claude`.
    pub harness: String,
    /// Which kind of multiplexer the agent runs in.
    pub mux: MuxKind,
    /// The path of the multiplexer's socket, which identifies its server or session.
    pub mux_socket: String,
    /// The id of the agent's pane, such as `%3` or `terminal_3`.
    pub pane: String,
    /// Where the pane is, in the multiplexer's own words: `work:2.1`.
    pub position: String,
    /// The id of the agent's process.
    pub pid: u32,
    /// The agent's working folder.
    pub cwd: Option<String>,
    /// The name of the agent's repository, which is the same in all its worktrees, or else of its folder.
    pub project: Option<String>,
    /// The harness's own id for the agent's conversation.
    pub session: Option<String>,
    /// The agent's light.
    pub state: State,
    /// How long the agent has been in this state.
    pub state_ms: Millis,
    /// What the agent is doing, while it works.
    pub activity: Option<Activity>,
    /// Where the office view draws the agent.
    pub station: Station,
    /// Why the light shows this state.
    pub evidence: Evidence,
    /// What makes the agent's light or queue less reliable, such as missing hooks.
    pub degraded: Vec<Degraded>,
    /// Whether the agent is paused or halted, or about to be.
    pub control: Control,
    /// Why the agent is paused or halted.
    pub control_reason: Option<String>,
    /// Whether it was the breaker, which enforces the agent's limits, that paused or halted it.
    #[serde(default)]
    pub tripped: bool,
    /// How many of the agent's messages wait to be typed.
    pub queued: u32,
    /// Why the first queued message waits.
    pub hold: Option<Hold>,
    /// Whether the hold has lasted a minute and only the person can clear it, so that the bar shows it.
    pub hold_overdue: bool,
    /// How long it is until the next run of one of the agent's schedules.
    pub next_run_ms: Option<Millis>,
    /// How many mails the agent has not read, plus its `notify` notices and `unread` marks since the person saw it.
    pub unread: u32,
    /// Whether the agent is snoozed, and so sorts last and is left out of `next` and of notices.
    pub snoozed: bool,
    /// The git branch of the agent's working folder.
    pub branch: Option<String>,
    /// How the work in the agent's linked worktree differs from its base.
    pub changes: Option<crate::Changes>,
    /// The result of the last check in the agent's worktree.
    pub check: Option<crate::CheckState>,
    /// How many files conflicted when the agent's branch was last to be merged, until the branch moves.
    pub conflicts: Option<u32>,
    /// The pull request of the agent's branch, if the config asks for pull requests.
    pub pr: Option<crate::PullRequest>,
    /// The TCP ports on which processes that the agent started listen.
    pub ports: Vec<u16>,
    /// Whether the agent's CLI has been ended to free its memory. A message, `wake` or a key in its pane resumes it.
    #[serde(default)]
    pub asleep: bool,
    /// Whether the agent is restarted as soon as that disturbs nothing.
    #[serde(default)]
    pub restart_due: bool,
    /// The memory of the agent's process and its descendants in megabytes, if it has been measured.
    pub memory_mb: Option<u32>,
    /// The processor time of the agent's process and its descendants in percent of one core, if it has been measured.
    pub cpu_percent: Option<u32>,
    /// How many of the agent's subagents are running.
    pub subagents: u32,
    /// How many of the agent's background tasks are running.
    pub background: u32,
    /// What the agent's conversation is about.
    pub topic: Option<String>,
    /// The first [`crate::ANSWER_EXCERPT`] characters of the agent's last answer, with secrets masked.
    pub answer: Option<String>,
    /// The Unix time at which the agent's last known turn ended, which tells a view that its history has grown.
    pub turn_ended_ms: Option<Millis>,
    /// The agent's own to-do list, if its hooks tell it.
    pub todo: Option<Todo>,
    /// The running tool, or the one that asks for permission.
    pub tool: Option<String>,
    /// The lane in which one of the agent's calls waits for a place.
    pub lane: Option<String>,
    /// The agents that are ahead of it in that lane: those that have a place, and then those that came earlier.
    #[serde(default)]
    pub lane_behind: Vec<String>,
    /// Whether the call that waits has been approved through muxhive, though its dialog is still open.
    #[serde(default)]
    pub lane_approved: bool,
    /// The latest line from `muxhive report --log`.
    pub log: Option<String>,
    /// The percentage from `muxhive report --progress`, or else the finished share of the to-do list.
    pub progress: Option<u8>,
    /// How full the agent's context is, in percent, if the context's size is known.
    pub context: Option<u8>,
    /// How many tokens the agent's context holds.
    pub context_tokens: Option<u64>,
    /// Whether the context's size comes from the person's profile, and not from the harness.
    pub context_estimated: bool,
    /// The tokens and cost that the agent has used.
    pub usage: Option<Totals>,
    /// The Unix time at which the usage limit that has stopped the agent resets, if the harness has said.
    pub limited_until_ms: Option<Millis>,
    /// The agent's plan, if the agent has reported its figures, has hit its limit, or has had `quota resume`.
    pub plan: Option<Box<crate::PlanStatus>>,
    /// The agent's own gates, without the config's.
    pub gates: Vec<String>,
    /// The objective that the agent is given again whenever its context is lost.
    pub goal: Option<String>,
    /// How many steers have not reached the model yet.
    pub steers: u32,
    /// What the breaker, which enforces the agent's limits, has warned it of in this turn.
    pub warning: Option<String>,
    /// The command that the agent was refused because it would have harmed another agent.
    pub refused: Option<crate::RefusedCommand>,
    /// The files in which both this agent and another have uncommitted edits.
    #[serde(default)]
    pub shared_files: Vec<crate::SharedFile>,
    /// The id of the agent's oldest open permission request.
    pub approval: Option<i64>,
    /// The agent's role, mail and task, if it has joined the hive.
    pub hive: Option<Membership>,
    /// The host that the agent runs on, unless that is this machine. Its name and its pane then end in `@HOST`.
    pub host: Option<String>,
}

impl Agent {
    /// Returns the key that sorts the most urgent agent first.
    pub fn rank(&self) -> (bool, bool, State) {
        let state = if self.is_tripped() { State::NeedsYou } else { self.state };
        (self.state == State::Gone, self.snoozed, state)
    }

    /// Returns the part of `unread` that is for the person, which leaves out the agent's own mail.
    pub fn unseen(&self) -> u32 {
        self.unread.saturating_sub(self.hive.as_ref().map_or(0, |hive| hive.mail))
    }

    /// Whether the agent still runs and the breaker has stopped it, so that only the person can let it go on.
    pub fn is_tripped(&self) -> bool {
        self.tripped && self.state != State::Gone
    }

    /// Whether the agent needs the person, has failed, has finished unseen, or was stopped by the breaker.
    pub fn needs_attention(&self) -> bool {
        !self.snoozed
            && (self.is_tripped() || matches!(self.state, State::NeedsYou | State::Error | State::Done))
    }
}

/// How far an agent has got with its own to-do list.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Todo {
    /// How many of the list's items are finished.
    pub done: u32,
    /// How many items the list has.
    pub total: u32,
    /// The item that the agent works on.
    pub current: Option<String>,
}

/// A notification that the person gets once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    /// The name of the agent that the notice is about.
    pub agent: Option<String>,
    /// The notice's text.
    pub text: String,
    /// How long ago the notice was raised.
    pub age_ms: Millis,
}

/// What every view draws: the agents, the recent notices and the style.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Floor {
    /// Every agent, the most urgent first and then the longest in its state.
    pub agents: Vec<Agent>,
    /// The recent notices.
    #[serde(default)]
    pub notices: Vec<Notice>,
    /// How the config says to draw the floor.
    #[serde(default, deserialize_with = "Style::deserialize_from_peer")]
    pub style: Style,
    /// How many mails in the operator's inbox are unread.
    #[serde(default)]
    pub mail: u32,
    /// The ids of the harnesses that can be started, those that are in use first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub harnesses: Vec<String>,
    /// The other machines whose agents are on this floor.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hosts: Vec<crate::Host>,
}

impl Floor {
    /// Returns a copy with every age set to 0, so that two floors differ only if something has happened.
    pub fn without_ages(&self) -> Self {
        let mut floor = self.clone();
        for agent in &mut floor.agents {
            agent.state_ms = 0;
            agent.evidence.age_ms = 0;
            agent.next_run_ms = agent.next_run_ms.and(Some(0));
        }
        floor.notices.iter_mut().for_each(|notice| notice.age_ms = 0);
        floor
    }
}
