//! Puts together each turn's prompt, answer and outcome for the history, from hooks, the transcript and the light.
//!
//! A hook that ends a turn finishes it at once. Any other turn is finished when the light settles. A finished turn
//! is replaced if it turns out to have gone on, as after a Stop hook that another hook has overruled.

mod hooks;
mod text;
mod transcript;

use muxhive_protocol::{ANSWER_EXCERPT, Millis, Outcome};
use serde::{Deserialize, Serialize};

pub use text::{MAX_TEXT_BYTES, Text};

use crate::light::{Ending, Life, Light};
use crate::todo::TodoList;

/// How long after the last news of a turn it is taken to be over, if the light rests and has not seen it.
const UNSEEN_TURN_MS: Millis = 2000;

/// How long after a turn has finished an error that the light shows still belongs to it.
const LATE_ERROR_MS: Millis = 5000;

/// A turn that has ended.
#[derive(Clone, Debug, PartialEq)]
pub struct FinishedTurn {
    /// The prompts that the person or a message gave the turn.
    pub prompt: Option<Text>,
    /// The agent's last message, or the error of a turn that failed.
    pub answer: Option<Text>,
    /// How the turn ended.
    pub outcome: Outcome,
    /// When the turn ended. Each of an agent's turns has a later time than the one before.
    pub ended_ms: Millis,
    /// The `ended_ms` of the agent's earlier record of this same turn, which this one replaces.
    pub replaces: Option<Millis>,
}

/// What is known of an agent's running turn and its last one. It is stored, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct TurnState {
    open: Option<OpenTurn>,
    /// The prompts that were submitted during a turn, and that the model has not been given yet.
    queued: Option<Text>,
    last: Option<LastTurn>,
    /// The time up to which the agent's turns are known, so that earlier lines of a transcript are no news.
    known_until: Millis,
    todo: TodoList,
}

/// A turn that has begun.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct OpenTurn {
    /// The harness's id for the turn.
    id: Option<String>,
    /// Whether a hook has told of the turn.
    hooked: bool,
    prompt: Option<Text>,
    /// The latest message or error in the transcript.
    answer: Option<Text>,
    /// How the turn ended according to the transcript, if it says that it did not end well.
    outcome: Option<Outcome>,
    /// The time of the first news of the turn.
    began_at: Millis,
    /// The time of the latest news of the turn.
    heard_at: Millis,
    /// The `ended_ms` under which the turn has been finished before.
    replaces: Option<Millis>,
}

/// What the floor shows of the last finished turn.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct LastTurn {
    excerpt: Option<String>,
    outcome: Outcome,
    ended_ms: Millis,
}

/// The turns of one agent.
#[derive(Clone, Debug, Default)]
pub struct Turns {
    state: TurnState,
    /// The last finished turn in full, to be opened again if it goes on. It does not outlive the sidecar.
    previous: Option<OpenTurn>,
    /// Whether a turn has been finished whose end the light has yet to settle.
    awaits_light: bool,
    /// Whether the light's open turn is a compaction that was asked for, and so no turn of the conversation.
    is_compaction: bool,
    /// When the sidecar started, if it found the agent in the store. Hooks from before then may have been lost.
    restored_at: Millis,
    /// The finished turns that have yet to be stored.
    finished: Vec<FinishedTurn>,
    /// Whether `state` has changed since it was last taken to be stored.
    has_changed: bool,
}

impl Turns {
    /// Starts the turns of an agent of which nothing before `since` belongs in the history.
    pub fn since(since: Millis) -> Self {
        Self { state: TurnState { known_until: since, ..TurnState::default() }, ..Self::default() }
    }

    /// Goes on from what an earlier sidecar stored, or from `now` if it stored nothing.
    pub fn restore(stored: Option<TurnState>, now: Millis) -> Self {
        Self { state: stored.unwrap_or(Self::since(now).state), restored_at: now, ..Self::default() }
    }

    /// Takes over the last answer and the to-do list of an ended agent that was in the same session.
    pub fn inherit(&mut self, ended: Self) {
        if self.state.last.is_none() && self.state.open.is_none() {
            self.state.last = ended.state.last;
            self.state.todo = ended.state.todo;
            self.has_changed = true;
        }
    }

    /// Forgets the last answer and the to-do list, since the agent has left their conversation.
    pub fn forget_conversation(&mut self) {
        self.forget_last();
        self.todo_mut().clear();
    }

    /// Returns the start of the last turn's answer, unless `light` shows the end of a later turn.
    pub fn answer(&self, light: &Light) -> Option<&str> {
        let is_other_turn = light.has_open_turn() && !self.awaits_light && !self.is_compaction;
        let later_turn_has_ended = light.state().at_rest() && (self.state.open.is_some() || is_other_turn);
        self.state.last.as_ref().filter(|_| !later_turn_has_ended)?.excerpt.as_deref()
    }

    /// Returns when the last turn ended, if it is in the history.
    pub fn ended_ms(&self) -> Option<Millis> {
        self.state.last.as_ref().map(|last| last.ended_ms)
    }

    /// Returns the agent's own to-do list.
    pub fn todo(&self) -> &TodoList {
        &self.state.todo
    }

    /// Returns the agent's own to-do list for a change.
    pub fn todo_mut(&mut self) -> &mut TodoList {
        self.has_changed = true;
        &mut self.state.todo
    }

    /// Returns the state and the turns that have finished, if anything has changed since the last call.
    pub fn take_changes(&mut self) -> Option<(TurnState, Vec<FinishedTurn>)> {
        let has_changed = std::mem::take(&mut self.has_changed);
        has_changed.then(|| (self.state.clone(), std::mem::take(&mut self.finished)))
    }

    /// Finishes the turn whose end the light has just settled. `halted` says that muxhive was ending it, and
    /// `proxied` that the proxy saw it, which makes it a turn for certain although it has no text.
    pub(crate) fn settle(&mut self, ending: Ending, light: &Light, halted: bool, proxied: bool, now: Millis) {
        let is_finished = std::mem::take(&mut self.awaits_light);
        let is_compaction = std::mem::take(&mut self.is_compaction);
        let has_failed = matches!(ending, Ending::Failed(_));
        let failed_after_done = has_failed && self.last_outcome() == Some(Outcome::Done);
        if self.state.open.is_none() {
            match (is_finished, is_compaction) {
                // A prompt that began no turn of its own was taken into the one before.
                (true, _) if self.state.queued.is_some() || failed_after_done => self.reopen(now),
                (true, _) | (_, true) => return,
                _ if has_failed || proxied || self.state.queued.is_some() => self.begin(None, now),
                _ => return self.forget_last(),
            }
        }
        self.take_in_queued();
        let Some(open) = &mut self.state.open else { return };
        let outcome = match ending {
            _ if halted => Outcome::Halted,
            Ending::Finished => open.outcome.unwrap_or(Outcome::Done),
            Ending::Interrupted => Outcome::Interrupted,
            Ending::Failed(_) => Outcome::Error,
        };
        if outcome == Outcome::Error && open.outcome != Some(Outcome::Error) {
            open.answer = Text::new(&light.evidence(now).detail);
        }
        self.finish(outcome, light.since().min(now));
    }

    /// Applies an error that the light has come to show with no turn of its own open.
    pub(crate) fn fail_late(&mut self, ending: Ending, light: &Light, halted: bool, now: Millis) {
        let is_known = matches!(self.last_outcome(), Some(Outcome::Error | Outcome::Halted));
        // The end of an open turn is left to `settle`, and to `finish_unseen`.
        if light.has_open_turn() || self.state.open.is_some() || is_known {
            return;
        }
        if self.previous.is_none() || self.ended_ms().is_none_or(|ended| now > ended + LATE_ERROR_MS) {
            return self.forget_last();
        }
        self.reopen(now);
        self.settle(ending, light, halted, /* proxied */ false, now);
    }

    /// Finishes a turn whose end the light cannot settle: its process has ended, or it went by unseen.
    pub(crate) fn finish_unseen(&mut self, light: &Light, now: Millis) {
        let Some(open) = &mut self.state.open else { return };
        let is_dead = light.life() == Life::Dead;
        let is_over = light.state().at_rest() && light.settled(now);
        let went_unseen = is_over && now.abs_diff(open.heard_at) >= UNSEEN_TURN_MS;
        if !is_dead && !went_unseen {
            return;
        }
        let was_cut_off = is_dead && open.heard_at >= self.restored_at;
        let outcome = match open.outcome {
            Some(outcome) => outcome,
            None if was_cut_off => Outcome::Interrupted,
            None if light.failure_cause().is_some() && !is_dead => {
                open.answer = Text::new(&light.evidence(now).detail);
                Outcome::Error
            }
            None if open.answer.is_some() => Outcome::Done,
            None => Outcome::Unknown,
        };
        let ended_at = if was_cut_off || open.answer.is_none() { now } else { open.heard_at };
        self.take_in_queued();
        self.finish(outcome, ended_at);
        self.awaits_light = false;
    }

    /// Returns how the last turn ended.
    pub fn last_outcome(&self) -> Option<Outcome> {
        self.state.last.as_ref().map(|last| last.outcome)
    }

    /// Stops showing the last answer, since a turn of which nothing is known has followed it.
    fn forget_last(&mut self) {
        self.has_changed |= self.state.last.is_some();
        self.state.last = None;
        self.previous = None;
    }

    /// Opens a turn. With no prompt of its own, it gets those that were queued during the turn before.
    fn begin(&mut self, prompt: Option<Text>, at: Millis) {
        let queued = self.state.queued.take();
        self.state.open =
            Some(OpenTurn { prompt: prompt.or(queued), began_at: at, heard_at: at, ..OpenTurn::default() });
        self.is_compaction = false;
        self.has_changed = true;
    }

    /// Opens the last finished turn again.
    fn reopen(&mut self, at: Millis) {
        self.state.open = Some(OpenTurn { heard_at: at, ..self.previous.take().unwrap_or_default() });
        self.has_changed = true;
    }

    /// Adds the queued prompts to the open turn's.
    fn take_in_queued(&mut self) {
        if let Some(open) = self.state.open.as_mut().filter(|_| self.state.queued.is_some()) {
            open.prompt = Text::join(open.prompt.take(), self.state.queued.take());
            self.has_changed = true;
        }
    }

    /// Finishes the open turn, if there is one.
    fn finish(&mut self, outcome: Outcome, at: Millis) {
        let Some(open) = self.state.open.take() else { return };
        let ended_ms = self.ended_ms().map_or(at, |last| at.max(last + 1));
        let OpenTurn { prompt, answer, replaces, .. } = open.clone();
        let excerpt = answer.as_ref().map(|answer| answer.kept.chars().take(ANSWER_EXCERPT).collect());
        self.state.last = Some(LastTurn { excerpt, outcome, ended_ms });
        self.finished.push(FinishedTurn { prompt, answer, outcome, ended_ms, replaces });
        self.previous = Some(OpenTurn { replaces: Some(ended_ms), outcome: Some(outcome), ..open });
        self.has_changed = true;
    }
}
