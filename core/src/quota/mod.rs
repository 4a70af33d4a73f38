//! One agent and its plan's usage limits: the figures that it has reported, and the limit that has stopped it.

mod figures;
mod spending;

use muxhive_protocol::{Event, FailureCause, Hook, MessageId, Millis, Source, StartCause, State};
use serde::{Deserialize, Serialize};

use crate::light::{Ending, Light};
use crate::report::{Entry, Record};
pub use figures::{Figure, Figures, SAME_RESET_MS, STALE_AFTER_MS};
pub use spending::Spending;

/// The message that makes an agent go on.
pub const GO_ON: &str = "[muxhive] Your usage limit has reset. Go on where you left off.";

/// How long after a reset an agent is told to go on, since the server's clock may be behind this one.
pub const RESET_MARGIN_MS: Millis = 5000;

/// How long an agent waits after it was told to go on and was refused again. Each further refusal doubles it.
pub const FIRST_BACKOFF_MS: Millis = 60_000;

/// How often in a row an agent is told to go on, before it is left to the person.
pub const MAX_TRIES: u8 = 5;

/// The end of a turn on a usage limit. It lasts until another turn begins.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stop {
    /// When the turn was refused.
    pub at: Millis,
    /// The reset time that the refusal's text gives.
    pub resets_at: Option<Millis>,
    /// Whether the message [`GO_ON`] has been queued for this stop.
    pub is_told: bool,
}

/// What is stored about one agent's usage limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Quota {
    /// The figures that the agent itself has reported. An agent with none is not known to be on a plan.
    pub figures: Figures,
    /// The tokens that the agent has used lately.
    pub spending: Spending,
    /// The limit that has stopped the agent.
    pub stop: Option<Stop>,
    /// How often the agent has been told to go on since the model last answered it.
    pub tries: u8,
    /// The latest message [`GO_ON`].
    pub message: Option<MessageId>,
    /// The operator's choice of whether this agent is told to go on, which overrides the config's.
    pub resumes: Option<bool>,
    /// The time until which the reserve leaves the agent alone, because the operator has resumed it.
    pub exempt_until: Millis,
    /// When the agent's process started. A refusal from before then is in the history of a resumed session.
    pub started_at: Millis,
    /// The exact reset time that the transcript gives for the latest turn.
    exact_reset: Option<Millis>,
    /// The session's cost in the latest hook that had figures.
    session_cost: Option<f64>,
    /// A refusal's text and time, until the reset time has been looked for in it.
    #[serde(skip)]
    pub unread_refusal: Option<(String, Millis)>,
}

impl Quota {
    /// Returns when the limit that has stopped the agent resets, if the harness has said.
    pub fn resets_at(&self) -> Option<Millis> {
        self.stop.as_ref().and_then(|stop| self.exact_reset.or(stop.resets_at))
    }

    /// Whether the agent has yet to be told to go on, and a time for that is known.
    pub fn can_be_told(&self) -> bool {
        let has_time = self.resets_at().is_some() || self.tries > 0;
        self.stop.as_ref().is_some_and(|stop| !stop.is_told) && has_time && self.tries < MAX_TRIES
    }

    /// Whether the time has come to tell the agent to go on.
    pub fn is_due(&self, now: Millis) -> bool {
        let backoff = self.tries.checked_sub(1).map_or(0, |more| FIRST_BACKOFF_MS << more.min(MAX_TRIES));
        self.can_be_told()
            && self.resets_at().is_none_or(|reset| now >= reset.saturating_add(RESET_MARGIN_MS))
            && self.stop.as_ref().is_some_and(|stop| now.abs_diff(stop.at) >= backoff)
    }

    /// Whether the agent was told to go on, and was refused again a moment ago.
    pub fn was_just_refused(&self, now: Millis) -> bool {
        let is_recent = |stop: &Stop| !stop.is_told && now.abs_diff(stop.at) < FIRST_BACKOFF_MS;
        self.tries > 0 && self.stop.as_ref().is_some_and(is_recent)
    }

    /// Applies a hook of the agent itself.
    pub(crate) fn hook(&mut self, hook: &Hook) {
        if !hook.windows.is_empty() {
            // A status line repeats the figures of the last answer, however old. Only an answer adds to the cost.
            let is_new_answer = self.session_cost != hook.session_cost;
            self.session_cost = hook.session_cost;
            for &window in &hook.windows {
                if is_new_answer || self.figures.iter().all(|figure| figure.window != window) {
                    self.figures.report(window, hook.at, hook.at);
                }
            }
        }
        match &hook.event {
            Event::Prompt { text, .. } => {
                self.stop = None;
                self.exact_reset = None;
                if !text.contains(GO_ON) {
                    self.tries = 0;
                }
            }
            Event::SessionStart { cause: StartCause::Clear } => self.stop = None,
            _ => {}
        }
    }

    /// Applies a line of the agent's own transcript, which is read from its start again after a restart.
    pub fn transcript(&mut self, &Entry { at, ref record }: &Entry, now: Millis) {
        match record {
            Record::Windows(windows) => {
                windows.iter().for_each(|&window| self.figures.report(window, at, now));
            }
            _ if at < self.started_at && self.started_at <= now => {}
            Record::LimitReset(resets_at) => self.exact_reset = *resets_at,
            Record::Prompt(_) | Record::Answer(_) => {
                self.exact_reset = None;
                self.stop.take_if(|stop| at > stop.at);
            }
            Record::Usage(_) => _ = self.stop.take_if(|stop| at > stop.at),
            Record::Failed { cause: FailureCause::Limit, detail } => {
                self.stop.get_or_insert(Stop { at, ..Stop::default() });
                self.unread_refusal = Some((detail.clone(), at));
            }
            _ => {}
        }
    }

    /// Tells a light that knows nothing of the last turn, as after a restart, that a limit has ended it. The screen
    /// may not say so: Claude Code covers its error with a menu. A session that has been resumed, as its hook says,
    /// gets the error back only if its queue `is_failing`, since the operator may have released it.
    pub(crate) fn restore_error(&self, light: &mut Light, is_failing: bool, now: Millis) {
        let is_forgotten = self.stop.is_some()
            && self.exact_reset.is_some()
            && matches!(light.state(), State::Unknown | State::Idle | State::Done)
            && !light.starting(now)
            && !light.has_open_turn()
            && (is_failing || light.evidence(now).source != Source::Hook);
        if is_forgotten {
            light.failed_at(now, FailureCause::Limit, "a usage limit ended the last turn");
        }
    }

    /// Follows the light after a poll. `ending` is that of a turn that has just settled, and `late_error` an error
    /// that has just shown, with or without a turn.
    pub(crate) fn observe(
        &mut self,
        light: &Light,
        ending: Option<Ending>,
        late_error: Option<Ending>,
        now: Millis,
    ) {
        match ending.or(late_error) {
            Some(Ending::Failed(FailureCause::Limit)) => {
                // An error with no turn may be one that was seen before a restart.
                if ending.is_some() || self.stop.is_none() {
                    self.stop = Some(Stop { at: now, ..Stop::default() });
                }
                // A time of day on a screen of unknown age could be any day's.
                let evidence = light.evidence(now);
                if ending.is_some() || evidence.source != Source::Screen {
                    self.unread_refusal = Some((evidence.detail, now.saturating_sub(evidence.age_ms)));
                }
            }
            Some(_) if ending.is_some() => {
                self.stop = None;
                self.tries = 0;
            }
            _ if light.state() == State::Working && light.has_open_turn() => self.stop = None,
            _ => {}
        }
    }

    /// Counts the tokens of a request that the model has answered.
    pub(crate) fn spend(&mut self, tokens: u64, now: Millis) {
        if tokens > 0 {
            self.spending.add(tokens, now);
            self.tries = 0;
        }
    }

    /// Takes over the state of the agent whose conversation this one continues.
    pub fn inherit(&mut self, previous: Self) {
        *self = Self { started_at: self.started_at, ..previous };
    }
}
