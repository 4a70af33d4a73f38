//! One agent: its light, queue, leash and meter, and the events that concern several of them.

use std::sync::Arc;

use muxhive_protocol::{
    Event, Hold, Hook, KeyBindings, MessageId, Millis, OPERATOR, Source, StartCause, State, Totals, Usage,
};

use crate::delivery::guard::{self, PaneSnapshot, Permit};
use crate::delivery::{Delivery, EarlyRelease, KeySettings, Queue, RECEIPT_MS};
use crate::leash::{ControlState, Leash};
use crate::light::{Ending, Kind, Life, Light, Observation};
use crate::profile::{Ability, Profile};
use crate::quota::Quota;
use crate::screen::Input;
use crate::turns::Turns;
use crate::usage::{Added, Meter};

/// How far ahead of the sidecar's clock another program's timestamp may be. tmux rounds up to a second.
const SKEW_MS: Millis = 2000;

/// The longest gap between two events. A longer one is sleep, or a clock that was set forward.
const MAX_GAP_MS: Millis = 8000;

/// All that the rules know of one agent.
#[derive(Clone, Debug, Default)]
pub struct Agent {
    /// What is known of the agent's harness.
    pub profile: Arc<Profile>,
    /// The agent's state, and the evidence for it.
    pub light: Light,
    /// The messages for the agent.
    pub queue: Queue,
    /// The controls that have been set on the agent, which are stored.
    pub leash: Leash,
    /// How far the leash's controls have taken effect, which is not stored.
    pub control_state: ControlState,
    /// The agent's token usage, and how full its context is.
    pub meter: Meter,
    /// The agent's figures of its plan, and the usage limit that has stopped it.
    pub quota: Quota,
    /// The agent's running turn and its last one, for the history, and its to-do list.
    pub turns: Turns,
    /// What the latest poll of the agent's pane found.
    pub snapshot: PaneSnapshot,
    /// The keys that the CLI's own settings give for submitting and interrupting.
    pub keys: KeyBindings,
    /// Whether a hook or a transcript can report the agent's prompts.
    pub gives_receipts: bool,
    /// Whether the person interrupted the agent's last turn.
    pub interrupted: bool,
    /// When the agent last got a prompt from the person, typed in its pane or sent.
    pub prompted_at: Option<Millis>,
    /// Whether the hive's instructions are in the agent's context.
    pub has_instructions: bool,
    /// The latest answer of the running turn.
    answer: Option<String>,
    /// Whether `answer` came with the end of its turn.
    answer_is_final: bool,
    /// The usage that has yet to be stored.
    pub unstored_usage: Option<Totals>,
    /// The time of the latest event.
    last_event_at: Option<Millis>,
    /// The time of the latest input that no poll reports: the operator's keys, or a jump of the clock, after
    /// which nobody knows when the person last typed.
    unpolled_input: Option<Millis>,
    /// When a person's draft left the box, as long as no turn has followed.
    draft_left_at: Option<Millis>,
    /// Whether a hook has reported a prompt since the box began to show its present text.
    draft_was_reported: bool,
    /// A `queue release` that is waiting for the latest turn to settle.
    pub(crate) early_release: Option<EarlyRelease>,
    /// The key settings that the CLI has loaded, once they have been read.
    pub(crate) key_settings: Option<KeySettings>,
}

impl Agent {
    /// Makes an agent with an empty queue and no controls.
    pub fn new(profile: Arc<Profile>, light: Light) -> Self {
        Self { profile, light, gives_receipts: true, ..Self::default() }
    }

    /// Handles a jump of the clock. A jump back resets the light, whose deadlines are then far in the future.
    ///
    /// Hooks and polls call it. While there are none, it has to be called every few seconds.
    pub fn handle_clock_jump(&mut self, now: Millis) {
        let last = self.last_event_at.replace(now).unwrap_or(self.light.since());
        if now + SKEW_MS < last {
            // `false` says that the process has not only just started.
            self.light = Light::new(false, self.light.unseen, now);
            self.snapshot = PaneSnapshot::default();
            self.queue.clamp_times(now);
            self.unpolled_input = Some(now);
        } else if now > last + MAX_GAP_MS {
            self.unpolled_input = Some(now);
        }
        if self.queue.sending().is_some_and(|message| message.sent_at > Some(now + SKEW_MS)) {
            self.queue.clamp_times(now);
        }
    }

    /// Applies a hook of the agent, or of one of its subagents.
    pub fn hook(&mut self, hook: &Hook, now: Millis) {
        self.handle_clock_jump(now);
        if hook.at > now + SKEW_MS {
            return;
        }
        let is_running = matches!(self.light.state(), State::Working | State::NeedsYou);
        self.light.hook(hook, &self.profile.light, now);
        if hook.subagent.is_none() {
            self.turns.hook(hook, is_running, self.is_halting());
            self.confirm_command_by_hook(hook);
            self.quota.hook(hook);
            let mut is_message = false;
            match &hook.event {
                Event::Prompt { text, system: false } => {
                    self.draft_left_at = None;
                    self.draft_was_reported = true;
                    self.early_release = None;
                    // The last turn may not have settled yet, and must not get this turn's answer.
                    if self.answer_is_final {
                        self.answer_is_final = false;
                        self.queue.reply(self.answer.take());
                    }
                    let is_receipt = self.prompt(text, hook.at, Source::Hook);
                    is_message = is_receipt || text.trim_start().starts_with("[muxhive]");
                    if !is_message {
                        self.prompted_at = Some(hook.at);
                    }
                }
                Event::SessionStart { cause: StartCause::Clear } => self.hold_after_clear(hook.at),
                Event::TurnEnd { answer: Some(answer), .. } => {
                    self.answer = Some(answer.clone());
                    self.answer_is_final = true;
                }
                _ => {}
            }
            self.track_turn_start(hook, is_message);
        }
        self.apply_hook_to_meter(hook, now);
        self.apply_hook_to_leash(hook, now);
        self.update_hold(now);
    }

    /// Whether muxhive, and not the person, is ending the running turn.
    fn is_halting(&self) -> bool {
        self.control_state.halted_turn || self.leash.halts()
    }

    fn apply_hook_to_meter(&mut self, hook: &Hook, now: Millis) {
        if hook.subagent.is_none() {
            self.meter.context_size = hook.context_size.or(self.meter.context_size);
            let cleared = matches!(hook.event, Event::SessionStart { cause: StartCause::Clear });
            if cleared || matches!(hook.event, Event::CompactEnd { .. }) {
                self.meter.clear_context(hook.at);
            }
        }
        if let Some(usage) = &hook.usage {
            self.count_usage(usage, hook.at, hook.subagent.is_none(), now);
        }
        let added = hook.session_cost.and_then(|total| self.meter.count_session_cost(total));
        self.add_usage(added, now);
    }

    /// Counts the usage of a model request, which was made at `at`. `in_context` says that the request is the
    /// main conversation's, and not a subagent's or a side request, so that it shows how full the context is.
    pub fn count_usage(&mut self, usage: &Usage, at: Millis, in_context: bool, now: Millis) {
        let added = self.meter.count(usage, at, &self.profile.usage);
        let has_shrunk = in_context && self.meter.update_context(usage, at);
        // With no hook for compaction, a smaller context is the only sign of one.
        if has_shrunk && !self.profile.can(Ability::ReportCompaction) {
            self.mark_goal_due();
            self.has_instructions = false;
        }
        self.add_usage(added, now);
    }

    fn add_usage(&mut self, added: Option<Added>, now: Millis) {
        if let Some(Added { totals, spent }) = added {
            *self.unstored_usage.get_or_insert_default() += totals;
            self.spend(spent, now);
            self.quota.spend(totals.tokens(), now);
        }
    }

    /// Applies a prompt that a hook or a transcript reports, and returns whether it was a message's receipt.
    pub fn prompt(&mut self, text: &str, at: Millis, source: Source) -> bool {
        let is_receipt = self.queue.confirm(text, at, source, &self.profile.typing);
        // A transcript that is read after a restart may go on to later prompts, whose answers are no replies.
        if !is_receipt && source == Source::Report && self.answer.is_some() {
            self.queue.reply_without_turn(at.saturating_sub(RECEIPT_MS), self.answer.as_deref());
        }
        is_receipt
    }

    /// Takes over the queue, the leash, the meter and the last answer of the agent that this one continues.
    pub fn inherit(&mut self, ended: Agent) {
        self.queue.inherit(ended.queue);
        self.leash.inherit(ended.leash);
        self.meter.inherit(&ended.meter);
    }

    /// Records an answer from the transcript, unless it is older than the latest message.
    pub fn record_answer(&mut self, answer: String, at: Millis) {
        let last_sent = self.queue.messages().iter().filter_map(|message| message.sent_at).max();
        if last_sent.is_some_and(|sent| at >= sent) {
            self.answer = Some(answer);
        }
    }

    /// Applies a poll of the pane, unless a later one has been applied. Returns how a turn ended, if one just did.
    pub fn observe(&mut self, seen: Observation, mut snapshot: PaneSnapshot, now: Millis) -> Option<Ending> {
        self.handle_clock_jump(now);
        // A snapshot from the future means that the clock was set back, so it outdates no other.
        if snapshot.at > now || snapshot.at < self.snapshot.at && self.snapshot.at <= now {
            return None;
        }
        snapshot.last_input = snapshot.last_input.filter(|input| *input <= now + SKEW_MS);
        let typed_before = self.control_state.takeover.typed_at.filter(|typed| *typed <= now + SKEW_MS);
        self.control_state.takeover.typed_at =
            snapshot.last_input.filter(|_| !snapshot.input_is_guessed).max(typed_before);
        snapshot.last_input = snapshot.last_input.max(self.unpolled_input);
        self.count_work_time(snapshot.at.saturating_sub(self.snapshot.at), now);
        self.quota.restore_error(&mut self.light, self.queue.failing, now);
        let failed_before = self.light.failure_cause();
        let is_proxied = seen.traffic.is_some_and(|traffic| !traffic.is_silent());
        let ending = self.light.observe(seen, &self.profile.light, snapshot.at);
        self.track_draft(&snapshot);
        self.snapshot = snapshot;
        self.expire_early_release();
        // An error can show up after its turn has settled, or without any turn having been seen.
        let late_error =
            self.light.failure_cause().filter(|cause| failed_before != Some(*cause)).map(Ending::Failed);
        let halted = self.is_halting();
        match (ending, late_error) {
            (Some(ending), _) => self.turns.settle(ending, &self.light, halted, is_proxied, now),
            (None, Some(error)) => self.turns.fail_late(error, &self.light, halted, now),
            (None, None) => {}
        }
        self.turns.finish_unseen(&self.light, self.snapshot.at);
        self.quota.observe(&self.light, ending, late_error, now);
        if let Some(ending) = ending.or(late_error) {
            self.end_turn(ending, now);
        }
        let half_typed = if self.light.life() == Life::Dead { self.queue.resume_sending() } else { None };
        if let Some(id) = half_typed {
            self.queue.unconfirm(id, "the sidecar stopped while it was being typed, and the agent has ended");
        }
        self.confirm_command_by_screen();
        self.track_halt(self.snapshot.at);
        if self.light.state().at_rest() && self.light.settled(self.snapshot.at) {
            self.queue.reply_without_turn(now, self.answer.as_deref());
        }
        self.queue.expire_receipt(self.gives_receipts, now);
        self.update_hold(now);
        ending
    }

    /// Notes when a person's draft leaves the box, by comparing a new snapshot with the latest.
    fn track_draft(&mut self, snapshot: &PaneSnapshot) {
        let had_draft = self.snapshot.input.has_text();
        if self.light.any_source_says(Kind::Working) {
            self.draft_left_at = None;
        } else if had_draft && snapshot.input == Input::Empty && self.queue.sending().is_none() {
            // A short turn can begin and end between two polls, and a hook shows that a draft was submitted.
            self.draft_left_at = (!self.draft_was_reported).then_some(snapshot.at);
        }
        self.draft_was_reported &= snapshot.input == self.snapshot.input;
    }

    /// Stores an ended turn's answer as the reply, and holds or frees the queue by how the turn ended.
    fn end_turn(&mut self, ending: Ending, now: Millis) {
        // A halted turn does not count as the person's Esc, even if the halt was lifted before it settled.
        let halt_lifted = std::mem::take(&mut self.control_state.halted_turn) && !self.leash.halts();
        let ending = if halt_lifted && ending == Ending::Interrupted { Ending::Finished } else { ending };
        let needs_review = ending == Ending::Interrupted && !self.leash.halts();
        self.control_state.steers_interrupted = needs_review && !self.leash.steers.is_empty();
        self.interrupted = ending == Ending::Interrupted;
        // What the agent said before its turn failed is no answer.
        let answer = self.answer.take().filter(|_| !matches!(ending, Ending::Failed(_)));
        self.answer_is_final = false;
        self.queue.end_turn(ending, answer);
        self.lift_released_holds(ending, now);
    }

    /// Whether the person's draft has left the box so recently that the harness may yet report it as a prompt.
    pub(crate) fn may_be_submitting(&self) -> bool {
        self.draft_left_at
            .is_some_and(|left| (left..left + self.profile.typing.submit_ms).contains(&self.snapshot.at))
    }

    /// Works out anew why the first message waits.
    pub fn update_hold(&mut self, now: Millis) {
        let in_flight = self.queue.sending().map(|_| Hold::Busy);
        let hold = self.queue.next().and_then(|message| match guard::hold(self, message) {
            Some(Hold::Draft) if self.queue.writing() => in_flight,
            hold => hold.or(in_flight),
        });
        self.queue.set_hold(hold, now);
    }

    /// Returns why a queued message waits: for what holds the first, or else for the messages ahead of it.
    pub fn hold_of(&self, id: MessageId) -> Option<Hold> {
        let behind = self.queue.next()?.id != id;
        self.queue.hold().or(behind.then_some(Hold::Busy))
    }

    /// Gives the writer the message that a crash interrupted, or else the first queued one if nothing holds it.
    pub fn start_delivery(&mut self, now: Millis) -> Option<Delivery> {
        let resumed = self.queue.resume_sending();
        if let Some(id) = resumed {
            return Some(Delivery::resumed(id, now));
        }
        guard::paste(self, self.queue.next()?, now).ok()?;
        let id = self.queue.start_sending(now)?;
        self.answer = None;
        self.answer_is_final = false;
        self.update_hold(now);
        Some(Delivery::new(id, now))
    }

    /// Returns the permit for the operator's own keys, which count as a person's input.
    pub fn type_keys(&mut self, keys: &str, now: Millis) -> Result<Permit, Hold> {
        let permit = guard::keys(self, keys, now)?;
        self.control_state.takeover.typed_at = Some(now);
        self.unpolled_input = Some(now);
        self.snapshot.last_input = self.snapshot.last_input.max(self.unpolled_input);
        Ok(permit)
    }

    /// Records that the Enter submitted nothing: the write was refused, or the CLI took it for a newline.
    pub(crate) fn undo_enter(&mut self) {
        self.queue.undo_enter();
        self.light.expect_no_turn();
    }

    /// Records that the writer is about to press Enter on the message that is `sending`.
    pub fn begin_enter(&mut self, now: Millis) {
        let Some(message) = self.queue.sending() else { return };
        if message.command {
            self.light.expect_command(now);
        } else {
            self.light.expect_turn(now);
            if is_person(&message.from) {
                self.prompted_at = Some(now);
            }
        }
        self.queue.entered_at = Some(now);
    }
}

/// Whether a sender is the operator, or a person elsewhere such as `slack:U012`. No agent's name has a colon.
fn is_person(sender: &str) -> bool {
    sender == OPERATOR || sender.contains(':')
}
