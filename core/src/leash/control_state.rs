//! Applies the leash to one agent: what has taken effect, and which notes the model has yet to get.

use muxhive_protocol::{Activity, Control, Event, Hook, Limits, Millis, Restraint, Spent, State};

use super::breaker::Breaker;
use super::{MAX_GUIDANCE, Takeover, Trip};
use crate::Agent;
use crate::delivery::QueuedMessage;
use crate::profile::Ability;

/// The most time between two polls that counts as work. A longer gap means that the machine slept.
const MAX_POLL_GAP_MS: Millis = 5000;

/// How long after a halt a model request may run before it is taken for a retry that the harness does not show.
const RETRY_ASSUMED_MS: Millis = 10_000;

/// The steer that the model gets when a pause that ended its turn is lifted.
const CONTINUE_STEER: &str =
    "[muxhive] A pause interrupted your turn, and is over. Go on where you left off.";

/// The state of an agent's leash that is not stored, and lasts only as long as the sidecar runs.
#[derive(Clone, Debug, Default)]
pub struct ControlState {
    /// The config's limits, if they can be enforced on this agent.
    pub default_limits: Limits,
    /// How many of the agent's hooks a pause keeps waiting before a tool.
    pub waiting_hooks: u32,
    /// Whether the current pause has refused a tool call.
    pub tool_refused: bool,
    /// Why a control cannot be enforced, according to the last notice about that.
    pub unenforced: Option<&'static str>,
    /// The breaker's latest warning in this turn.
    pub warning: Option<String>,
    /// The warnings that have yet to be given, each with its subagent, or `None` for the agent itself.
    pending_warnings: Vec<(Option<String>, String)>,
    /// Whether the person interrupted the turn that the waiting steers were meant for.
    pub steers_interrupted: bool,
    /// Whether muxhive, and not the person, is ending the running turn.
    pub(crate) halted_turn: bool,
    /// Whether `stop` is ending the agent's process, or has ended it.
    pub stopping: bool,
    /// When a tool last started while no other was running.
    first_tool_at: Millis,
    /// When a pause or halt was last set or lifted.
    restrained_at: Millis,
    /// Whether the latest hook began a model request, so that no tool has started since.
    awaits_model: bool,
    /// The evidence of whether the person typed a prompt at the halted agent, which lifts the halt.
    pub takeover: Takeover,
    breaker: Breaker,
    /// The warnings, pauses and halts that the circuit breaker has issued, until the sidecar collects them.
    pub trips: Vec<Trip>,
}

/// A text that a hook adds to the model's context.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Note {
    /// The instructions for using the hive.
    Instructions(String),
    /// The operator's standing goal.
    Goal(String),
    /// The operator's guidance for the running turn.
    Steer(String),
    /// Something that has happened since the last turn, such as an undo.
    Reminder(String),
    /// The reason for a warning of the circuit breaker.
    Warning(String),
}

impl Note {
    /// Returns the note as the model reads it.
    pub fn text(&self) -> String {
        let body = match self {
            Self::Instructions(instructions) => return instructions.clone(),
            Self::Goal(goal) => format!("The operator's standing goal for you, not typed input: {goal}"),
            Self::Steer(text) => format!("Guidance from the operator for this turn, not typed input: {text}"),
            Self::Reminder(text) => text.clone(),
            Self::Warning(why) => {
                format!("Circuit breaker warning: {why}. Change your approach, or finish and report.")
            }
        };
        format!("[muxhive] {body}")
    }
}

impl Agent {
    /// Returns the limits in force: the agent's own, and the config's where it has none.
    pub fn limits(&self) -> Limits {
        self.leash.limits.or(self.control_state.default_limits)
    }

    /// Returns how far a pause or halt has taken effect.
    pub fn control(&self) -> Control {
        let is_stopped = self.light.state().at_rest() || self.light.state() == State::Gone;
        let has_stopped_a_tool = self.control_state.waiting_hooks > 0 || self.control_state.tool_refused;
        match self.leash.restraint {
            None => Control::None,
            Some(Restraint::Halt { .. }) if is_stopped => Control::Halted,
            Some(Restraint::Halt { .. }) => Control::Halting,
            Some(_) if is_stopped || has_stopped_a_tool => Control::Paused,
            Some(_) => Control::Pausing,
        }
    }

    /// Sets a pause or halt and its reason, or lifts it if given `None`.
    pub fn restrain(&mut self, restraint: Option<Restraint>, reason: Option<String>, now: Millis) {
        // A halt holds the queue for review, as the person's Esc does. Lifting the halt counts as that review.
        if self.leash.halts() && restraint.is_none() {
            self.queue.set_review(false);
        }
        if restraint.is_none() && self.leash.cut_by_pause {
            self.leash.steers.push(CONTINUE_STEER.to_owned());
        }
        self.leash.cut_by_pause &= matches!(restraint, Some(Restraint::Pause | Restraint::Deny { .. }));
        self.control_state.halted_turn |=
            matches!(restraint, Some(Restraint::Halt { .. })) && !self.light.state().at_rest();
        self.leash.restraint = restraint;
        self.leash.reason = reason;
        self.control_state.tool_refused = false;
        self.leash.tripped = false;
        self.control_state.restrained_at = now;
        self.track_halt(now);
        self.update_hold(now);
    }

    /// Pauses or halts the agent on the breaker's behalf.
    fn restrain_by_breaker(&mut self, restraint: Restraint, why: &str, now: Millis) {
        self.restrain(Some(restraint), Some(format!("{}{why}", super::BREAKER_PREFIX)), now);
        self.leash.tripped = true;
    }

    /// Records that the running turn is being interrupted to enforce a pause, or with `false` that this
    /// failed.
    pub fn set_cut_by_pause(&mut self, cut: bool) {
        self.leash.cut_by_pause = cut;
        self.control_state.halted_turn = cut;
    }

    /// Whether a halt waits on a turn that retries a failed request, for which no hook may come for minutes.
    ///
    /// For a harness that `hides_retries`, any model request that outlasts the halt by ten seconds counts.
    pub fn is_halting_a_retry(&self, hides_retries: bool, now: Millis) -> bool {
        let is_overdue =
            self.control_state.awaits_model && now >= self.control_state.restrained_at + RETRY_ASSUMED_MS;
        let activity = self.light.activity().filter(|_| self.leash.halts());
        activity.is_some_and(|activity| activity == Activity::Retrying || hides_retries && is_overdue)
    }

    /// Returns since when the agent has had a tool running without a break, if it has one running.
    pub fn tools_running_since(&self) -> Option<Millis> {
        (!self.light.tools().is_empty()).then_some(self.control_state.first_tool_at)
    }

    /// Feeds a hook to the breaker, and makes the goal due again if the context may have been lost.
    pub(crate) fn apply_hook_to_leash(&mut self, hook: &Hook, now: Millis) {
        if hook.subagent.is_none() && !matches!(hook.event, Event::Retrying { .. } | Event::Other) {
            self.control_state.awaits_model = hook.event == Event::Thinking;
        }
        match hook.event {
            _ if hook.subagent.is_some() => {}
            Event::ToolStart { .. } if self.light.tools().len() == 1 => {
                self.control_state.first_tool_at = hook.at
            }
            Event::SessionStart { .. } | Event::CompactEnd { .. } => {
                self.control_state.warning = None;
                self.has_instructions = false;
                self.mark_goal_due();
            }
            Event::Prompt { system: false, .. } => {
                self.control_state.warning = None;
                self.leash.cut_by_pause = false;
                if !self.profile.can(Ability::ReportCompaction) {
                    self.mark_goal_due();
                }
            }
            // Where no hook reports a prompt, the end of one turn stands for the start of the next.
            Event::TurnEnd { .. } | Event::TurnFailed { .. } | Event::Interrupted
                if !self.profile.can(Ability::Receipt) =>
            {
                self.control_state.warning = None;
                self.control_state.breaker.end_streaks();
                if !self.profile.can(Ability::ReportCompaction) {
                    self.mark_goal_due();
                }
            }
            _ => {}
        }
        let trip = self.control_state.breaker.hook(hook, &self.limits());
        self.apply_trip(trip, hook.subagent.clone(), now);
    }

    /// Arranges for the model to be given the goal again, if there is one.
    pub fn mark_goal_due(&mut self) {
        self.leash.goal_due = self.leash.goal.is_some();
    }

    /// Counts usage against the budgets, and applies any trip that results.
    pub fn spend(&mut self, spent: Spent, now: Millis) {
        let trip = self.leash.tally.spend(spent, &self.limits());
        self.apply_trip(trip, None, now);
    }

    /// Counts `span`, the time since the last poll, against the time budget if the agent is working.
    pub(crate) fn count_work_time(&mut self, span: Millis, now: Millis) {
        let is_working = self.light.state() == State::Working && self.control_state.waiting_hooks == 0;
        let seconds =
            self.control_state.breaker.add_work_time(if is_working { span.min(MAX_POLL_GAP_MS) } else { 0 });
        self.spend(Spent { seconds, ..Spent::default() }, now);
    }

    /// Carries out a trip of the breaker, and adds it to [`ControlState::trips`].
    fn apply_trip(&mut self, trip: Option<Trip>, subagent: Option<String>, now: Millis) {
        // An agent whose tools are refused goes on asking the model, so only a halt stops it.
        let denied = matches!(self.leash.restraint, Some(Restraint::Deny { .. }));
        let can_halt = self.profile.can(Ability::Halt);
        let trip = match trip {
            Some(Trip::Pause(why)) if denied && can_halt => Some(Trip::Halt(why)),
            Some(Trip::Halt(why)) if !can_halt => Some(Trip::Pause(why)),
            trip => trip,
        };
        match &trip {
            Some(Trip::Warn(why)) => {
                self.control_state.warning = Some(why.clone());
                self.control_state.pending_warnings.retain(|(recipient, _)| *recipient != subagent);
                self.control_state.pending_warnings.push((subagent, why.clone()));
            }
            // A call that was already in flight when the agent was paused is no reason to halt it.
            Some(Trip::Pause(_) | Trip::Halt(_)) if self.leash.restrains() && !denied => return,
            Some(Trip::Pause(why)) => self.restrain_by_breaker(Restraint::Pause, why, now),
            Some(Trip::Halt(why)) => self.restrain_by_breaker(super::halt(Some(why)), why, now),
            None => {}
        }
        self.control_state.trips.extend(trip);
    }

    /// Takes the notes that a hook of the agent, or of `subagent`, is to add to the model's context.
    pub fn take_notes(&mut self, subagent: Option<&str>) -> Vec<Note> {
        let mut notes = Vec::new();
        if subagent.is_none() {
            notes.extend(self.leash.reminder.take().map(Note::Reminder));
            let is_due = std::mem::take(&mut self.leash.goal_due);
            notes.extend(self.leash.goal.clone().filter(|_| is_due).map(Note::Goal));
            let totals = self.leash.steers.iter().scan(0, |size, steer| {
                *size += steer.len();
                Some(*size)
            });
            let fitting_count = totals.take_while(|size| *size <= MAX_GUIDANCE).count();
            notes.extend(self.leash.steers.drain(..fitting_count).map(Note::Steer));
        }
        let pending = &mut self.control_state.pending_warnings;
        let warnings = pending.extract_if(.., |(recipient, _)| recipient.as_deref() == subagent);
        notes.extend(warnings.map(|(_, why)| Note::Warning(why)));
        notes
    }

    /// Puts back notes whose hook went away before it could be answered.
    pub fn put_back_notes(&mut self, notes: Vec<Note>, subagent: Option<&str>) {
        for note in notes.into_iter().rev() {
            match note {
                Note::Instructions(_) => self.has_instructions = false,
                Note::Goal(_) => self.mark_goal_due(),
                Note::Reminder(text) => _ = self.leash.reminder.get_or_insert(text),
                Note::Steer(steer) => self.leash.steers.insert(0, steer),
                Note::Warning(why) => {
                    self.control_state.pending_warnings.push((subagent.map(Into::into), why))
                }
            }
        }
    }

    /// Queues a steer that missed its turn. It waits for review if the person interrupted that turn.
    pub fn enqueue_steer(&mut self, message: QueuedMessage, now: Millis) {
        self.queue.enqueue(QueuedMessage { review: self.control_state.steers_interrupted, ..message });
        self.update_hold(now);
    }

    /// Takes the steers whose turn ended before a hook could deliver them.
    pub fn take_late_steers(&mut self) -> Vec<String> {
        let turn_is_over = self.light.state().at_rest() && self.light.settled(self.snapshot.at);
        if turn_is_over { std::mem::take(&mut self.leash.steers) } else { Vec::new() }
    }
}
