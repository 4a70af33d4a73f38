//! One call in its lanes: whether it has a place, and when it is finished with it.

use muxhive_protocol::{AgentId, Call, Event, Hook, LaneStage, Millis, ProcessKey};

/// How long a call keeps its place while a dialog is open, so that a prompt answer does not overfill the lane.
pub const DIALOG_GRACE_MS: Millis = 5000;

/// How long a command may take to start, and how long its process may be gone with no hook to say so.
pub const START_GRACE_MS: Millis = 5000;

/// How long after its dialog has closed a command that has not started counts as refused, which no hook may report.
const REFUSED_AFTER_MS: Millis = 15_000;

/// How long a command keeps its place once its agent has died. Most end as soon as nobody reads their output.
pub const ORPHAN_GRACE_MS: Millis = 10_000;

/// The longest that a call keeps a place, since a watcher or a hung test never ends.
pub const MAX_STAY_MS: Millis = 3_600_000;

/// muxhive's name for the tool that runs a subagent.
pub(super) const SUBAGENT_TOOL: &str = "Agent";

/// What an agent is doing, as far as that matters to its calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The agent works, or its state is unknown.
    Works,
    /// The agent has a dialog open.
    Asks,
    /// The agent's process is stopped, as by Ctrl-Z.
    Suspended,
    /// The agent's turn is over.
    Rests,
    /// The agent's process has ended.
    Dead,
}

/// Why a call that waited is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The call's hook is about to time out, after which the CLI would run the tool.
    Timeout,
    /// Another call that the model made with this one has a place and does not start. Some CLIs start no call of a
    /// batch until the hooks of all have returned.
    Batch,
}

/// How far a call has come in its lanes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Stage {
    /// The hook before the tool waits.
    #[default]
    Waiting,
    /// The hook before the tool is to refuse it.
    Refused(Refusal),
    /// The call has a place in each of its lanes.
    Running,
    /// The call has given up its place, since it cannot start.
    Asking,
    /// The hook that grants the call's permission waits.
    Approved,
}

/// What is known of the end of a call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum End {
    #[default]
    None,
    /// The agent has moved on, so the call was refused or interrupted, or goes on in the background.
    Seeming,
    /// A hook has reported the end, or the agent has died.
    Certain,
}

/// The subagent that a call has started, which may outlast the call.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Child {
    #[default]
    None,
    /// The subagent with this id runs.
    Running(String),
    Ended,
}

/// A tool call that waits for its lanes, or has a place in them. Its spans are measured on the lanes' own clock.
#[derive(Clone, Debug, Default)]
pub struct Ticket {
    /// The agent that made the call.
    pub agent: AgentId,
    /// The call, without its details.
    pub call: Call,
    /// The id of the subagent that made the call, if one did.
    pub subagent: Option<String>,
    /// The lanes in each of which the call needs a place.
    pub lanes: Vec<String>,
    /// The lane that had no place for the call when it last tried.
    pub blocked_in: Option<String>,
    pub(super) session: Option<String>,
    /// When the call's hook fired, by the wall clock.
    pub(super) called_at: Millis,
    /// When the call is refused if it still waits, by the wall clock.
    pub(super) deadline: Millis,
    pub(super) is_command: bool,
    pub(super) starts_alone: bool,
    pub(super) nested: bool,
    pub(super) stage: Stage,
    /// When the stage began.
    pub(super) since: Millis,
    /// When the hook before the tool was let go.
    pub(super) let_through_at: Option<Millis>,
    pub(super) end: End,
    pub(super) child: Child,
    /// Whether a request for permission has been about this call, or `None` if no hook has reported any.
    pub(super) asks: Option<bool>,
    /// The command's process, while it is known to run.
    pub(super) process: Option<ProcessKey>,
    /// When the command's process was found to be gone.
    pub(super) process_lost_at: Option<Millis>,
    /// Since when a dialog or Ctrl-Z has kept the call from starting.
    pub(super) stalled_at: Option<Millis>,
    /// When a dialog or Ctrl-Z last kept the call from starting.
    pub(super) last_stalled_at: Option<Millis>,
    /// When the agent was found to be dead.
    pub(super) orphaned_at: Option<Millis>,
}

impl Ticket {
    /// Whether the call needs a place in the lane of this name.
    pub fn is_in(&self, lane: &str) -> bool {
        self.lanes.iter().any(|own| own == lane)
    }

    /// Whether the call takes up a place.
    pub fn has_place(&self) -> bool {
        self.stage == Stage::Running
    }

    /// Whether one of the call's hooks waits for a place.
    pub fn waits(&self) -> bool {
        matches!(self.stage, Stage::Waiting | Stage::Approved)
    }

    /// Whether the call's permission has been granted, and the hook that says so waits for a place.
    pub fn is_approved(&self) -> bool {
        self.stage == Stage::Approved
    }

    /// Returns why the call is to be refused, if it is.
    pub fn refusal(&self) -> Option<Refusal> {
        if let Stage::Refused(refusal) = self.stage { Some(refusal) } else { None }
    }

    /// Returns how far the call has come, as the person is shown it.
    pub fn stage(&self) -> LaneStage {
        match self.stage {
            Stage::Running if self.end != End::None && (self.process.is_some() || self.has_subagent()) => {
                LaneStage::Background
            }
            Stage::Running => LaneStage::Running,
            Stage::Asking => LaneStage::Asking,
            Stage::Waiting | Stage::Approved | Stage::Refused(_) => LaneStage::Waiting,
        }
    }

    /// Whether the call has been let through, and no hook has reported its end.
    pub(super) fn is_open(&self) -> bool {
        self.let_through_at.is_some() && self.end != End::Certain
    }

    /// Whether the call's process or its subagent has ever been seen.
    pub(super) fn has_started(&self) -> bool {
        self.process.is_some() || self.process_lost_at.is_some() || self.child != Child::None
    }

    pub(super) fn starts_subagent(&self) -> bool {
        self.call.tool == SUBAGENT_TOOL
    }

    /// Whether the call has been let through to start a subagent, and no hook has named that yet.
    pub(super) fn awaits_subagent(&self) -> bool {
        self.starts_subagent() && self.let_through_at.is_some() && self.child == Child::None
    }

    fn has_subagent(&self) -> bool {
        matches!(self.child, Child::Running(_))
    }

    fn end_subagent(&mut self) {
        if self.has_subagent() {
            self.child = Child::Ended;
        }
    }

    /// Applies a hook that may show that the call's agent, or its subagent, has moved on.
    pub(super) fn apply_boundary(&mut self, hook: &Hook) {
        let is_end = matches!(
            hook.event,
            Event::TurnEnd { .. } | Event::TurnFailed { .. } | Event::Interrupted | Event::SubagentEnd
        );
        let ends_all = hook.subagent.is_none()
            && self.session == hook.session
            && matches!(hook.event, Event::Interrupted | Event::TurnEnd { subagents: Some(0), .. });
        // A call that the CLI itself refuses has no hook for its end, but the model is asked again. Where a
        // subagent's hooks are not marked, such a request may be the subagent's.
        let asks_model = hook.event == Event::Thinking && !self.starts_subagent();
        let is_own = self.session == hook.session && self.subagent == hook.subagent;
        if ends_all || is_own && (is_end || asks_model) {
            self.seem_over();
        }
        let is_childs = matches!(&self.child, Child::Running(child) if hook.subagent.as_ref() == Some(child));
        if ends_all || is_end && is_childs {
            self.end_subagent();
        }
    }

    pub(super) fn enter(&mut self, stage: Stage, clock: Millis) {
        self.stage = stage;
        self.since = clock;
        self.stalled_at = None;
        if stage == Stage::Running {
            self.let_through_at.get_or_insert(clock);
        }
    }

    pub(super) fn end(&mut self) {
        self.end = End::Certain;
    }

    /// Notes that the agent has moved on. That says nothing of a call whose hook still waits.
    fn seem_over(&mut self) {
        if self.is_open() {
            self.end = End::Seeming;
        }
    }

    pub(super) fn set_process(&mut self, found: Option<ProcessKey>, clock: Millis) {
        let was_running = self.process.is_some();
        self.process = found;
        if found.is_some() {
            self.process_lost_at = None;
        } else if was_running {
            self.process_lost_at = Some(clock);
        }
    }

    /// Gives up the place of a call that cannot start, and takes it back once the call may be running.
    pub(super) fn follow(&mut self, standing: Standing, clock: Millis) {
        if self.let_through_at.is_none() {
            return;
        }
        match standing {
            Standing::Rests => self.seem_over(),
            Standing::Dead => {
                self.end();
                self.orphaned_at.get_or_insert(clock);
            }
            Standing::Works | Standing::Asks | Standing::Suspended => {}
        }
        if matches!(standing, Standing::Rests | Standing::Dead) {
            self.end_subagent();
        }
        // Nothing shows whether a call that is no command runs, so another call's dialog does not count against it.
        let may_ask = standing == Standing::Asks && (self.is_command || self.asks != Some(false));
        let is_stalled = (may_ask || standing == Standing::Suspended) && !self.has_started();
        self.stalled_at = is_stalled.then(|| self.stalled_at.unwrap_or(clock));
        if is_stalled {
            self.last_stalled_at = Some(clock);
        }
        let is_overdue = self.last_stalled_at.is_some_and(|at| clock - at >= REFUSED_AFTER_MS);
        if is_overdue && self.is_command && !self.has_started() {
            self.seem_over();
        }
        let may_run = self.process.is_some() || self.has_subagent() || !is_stalled && self.end == End::None;
        match self.stage {
            Stage::Running if self.stalled_at.is_some_and(|at| clock - at >= DIALOG_GRACE_MS) => {
                self.enter(Stage::Asking, clock);
            }
            // No hook follows the person's own Yes in the pane, so the call runs even if the lane is full.
            Stage::Asking | Stage::Approved if may_run => self.enter(Stage::Running, clock),
            _ => {}
        }
    }

    /// Whether the call is over, so that only a process that still runs keeps it in its lanes.
    pub(super) fn needs_only_its_process(&self, clock: Millis) -> bool {
        let may_yet_start = self.has_place() && !self.has_started() && clock - self.since < START_GRACE_MS;
        self.end == End::Certain || self.end == End::Seeming && !may_yet_start
    }

    /// Whether the call leaves its lanes, whatever a search for its process would find.
    pub(super) fn is_finished(&self, clock: Millis) -> bool {
        let has_passed = |since: Option<Millis>, span| since.is_some_and(|since| clock - since >= span);
        // Codex reports a subagent's start after the end of the call.
        let may_get_subagent =
            self.awaits_subagent() && self.has_place() && clock - self.since < START_GRACE_MS;
        self.end != End::None && !self.is_command && !self.has_subagent() && !may_get_subagent
            || has_passed(self.process_lost_at, START_GRACE_MS)
            || has_passed(self.orphaned_at, ORPHAN_GRACE_MS)
    }
}
