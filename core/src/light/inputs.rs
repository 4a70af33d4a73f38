//! The inputs of a light: hooks, reports, polls, transcripts and muxhive's own key presses.

use muxhive_protocol::{Activity, Event, FailureCause, Hook, Millis, Source, StartCause, State};

use super::turn::Turn;
use super::{Ask, Claim, Ending, Kind, Light, Observation, RecordedEvent, SCREEN, SETTLE_MS};
use crate::profile::LightRules;
use crate::screen::{Input, RuleMatch, Shows};

/// How long a turn may take to show after muxhive has pressed Enter.
const TURN_START_MS: Millis = 1500;

impl Light {
    /// Updates the light from a hook.
    pub fn hook(&mut self, hook: &Hook, rules: &LightRules, now: Millis) {
        self.record(now, || RecordedEvent::Hook(Box::new(hook.clone())));
        self.missed_hooks = false;
        self.hooks.apply(hook, rules);
        // After a newer hook, no dialog is expected any more for a permission request that never showed one.
        self.undrawn.clear();
        let is_main_agent = hook.subagent.is_none();
        // Clearing the conversation keeps a CLI busy for a moment, which is no turn.
        if is_main_agent && hook.event == (Event::SessionStart { cause: StartCause::Clear }) {
            let turn = self.turn.get_or_insert_default();
            turn.start_up = !turn.hooked;
        }
        if is_main_agent && matches!(hook.event, Event::Prompt { .. } | Event::SessionStart { .. }) {
            self.stated.take_if(|stated| stated.since <= hook.at);
            self.failure.take_if(|failure| failure.since <= hook.at);
        }
        // A turn's end counts also when it is late, or when its start was missed.
        let is_end =
            matches!(hook.event, Event::TurnEnd { .. } | Event::TurnFailed { .. } | Event::Interrupted);
        let ends_turn =
            is_main_agent && is_end && self.hooks.claim.as_ref().is_some_and(|claim| claim.seen == hook.at);
        if self.hooks.turn.is_some() || ends_turn {
            let turn = self.turn.get_or_insert_default();
            turn.hooked = true;
            turn.start_up = false;
            self.settles_at = now + SETTLE_MS;
        }
        if let Event::Answered { refused: true, .. } = hook.event {
            self.mark_interrupted();
        }
        self.arbitrate(rules, now);
    }

    /// Updates the light from `muxhive report`. Reporting `unknown` withdraws the last report.
    pub fn state_reported(&mut self, state: State, rules: &LightRules, now: Millis) {
        self.record(now, || RecordedEvent::Stated(state));
        let shows = match state {
            State::Working => Some(Shows::Working(Activity::Tool)),
            State::NeedsYou => Some(Shows::NeedsYou),
            State::Idle | State::Done => Some(Shows::Rest),
            State::Error => Some(Shows::Error(FailureCause::Other)),
            State::Unknown | State::Gone => None,
        };
        self.stated = shows.map(|shows| Claim::new(Source::Report, shows, "muxhive report", now));
        if self.hooks.claim.is_none() {
            self.turn = None;
            self.unseen = state == State::Done;
        }
        self.arbitrate(rules, now);
    }

    /// Updates the light from a poll that began at `now`. Returns how a turn ended, at the one poll at which
    /// the turn settles.
    pub fn observe(&mut self, observation: Observation, rules: &LightRules, now: Millis) -> Option<Ending> {
        self.record(now, || RecordedEvent::poll(&observation));
        let claim = |source, RuleMatch { shows, rule, detail }: &RuleMatch| {
            let detail = detail.as_ref().map_or(rule.clone(), |words| format!("{rule}: {words}"));
            Claim::new(source, *shows, detail, now)
        };
        let reading = observation.reading;
        let title = reading.and_then(|reading| Some(claim(Source::Title, reading.title.as_ref()?)));
        let screen = reading.and_then(|reading| Some(claim(Source::Screen, reading.screen.as_ref()?)));
        let screen_before = self.live[SCREEN].as_ref().map(Claim::kind);

        self.apply_traffic(observation.traffic, now);
        // The proxy's view of the requests is better evidence than a pane's changing output.
        let fallback = observation.fallback.filter(|_| self.proxied.claim.is_none());
        for (slot, new) in self.live.iter_mut().zip([observation.report, title, screen, fallback]) {
            *slot = new.map(|new| new.with_history(slot.as_ref()));
        }
        self.life = observation.life;
        self.focused_since = observation.focused.then(|| self.focused_since.unwrap_or(now));
        if let Some(reading) = reading {
            let shows = reading.screen.as_ref().map(|rule_match| rule_match.shows);
            let draft_appeared = self.box_was_empty && reading.input.has_text();
            // Esc before any output leaves no mark, but puts the prompt back.
            let prompt_put_back =
                screen_before == Some(Kind::Working) && shows == Some(Shows::Rest) && draft_appeared;
            let screen_changed = self.live[SCREEN].as_ref().is_some_and(|screen| screen.since == now);
            // A turn that was first seen at its dialog is only recognised as a turn when it is interrupted.
            if self.showed_dialog && shows == Some(Shows::Interrupted) {
                self.turn.get_or_insert_default();
            }
            if prompt_put_back || screen_changed && shows == Some(Shows::Interrupted) {
                self.mark_interrupted();
            }
            self.showed_dialog = shows == Some(Shows::NeedsYou);
            self.box_was_empty = reading.input == Input::Empty;
            self.is_new_conversation = reading.is_new_conversation;
        }
        self.arbitrate(rules, now);
        self.settle(rules, now)
    }

    /// Records that the transcript shows an interrupted turn at this time.
    pub fn interrupted_at(&mut self, at: Millis) {
        self.record(at, || RecordedEvent::Interrupted);
        if at >= self.opened_at {
            self.mark_interrupted();
        }
    }

    /// Records that the transcript shows a failed turn at this time.
    pub fn failed_at(&mut self, at: Millis, cause: FailureCause, detail: &str) {
        self.record(at, || RecordedEvent::Failed { cause, detail: detail.to_owned() });
        if at >= self.opened_at {
            self.failure =
                Some(Claim::new(Source::Report, Shows::Error(cause), format!("transcript: {detail}"), at));
        }
    }

    fn mark_interrupted(&mut self) {
        if let Some(turn) = &mut self.turn {
            turn.marked_interrupted = true;
        }
    }

    /// Records that Enter was pressed on a prompt, so that a turn counts even if it is too short to be seen.
    pub fn expect_turn(&mut self, now: Millis) {
        self.record(now, || RecordedEvent::ExpectTurn);
        if self.turn.is_none() {
            self.turn = Some(Turn::default());
            self.settles_at = now + TURN_START_MS;
            self.opened_at = now;
            self.failure = None;
            self.rested_at = now;
        }
    }

    /// Records that Enter was pressed on a slash command. What follows is a turn only if a hook says so.
    pub fn expect_command(&mut self, now: Millis) {
        self.record(now, || RecordedEvent::ExpectCommand);
        self.expect_turn(now);
        self.turn.iter_mut().for_each(|turn| turn.start_up = !turn.hooked);
    }

    /// Withdraws the expectation of a turn, after an Enter that submitted nothing.
    pub fn expect_no_turn(&mut self) {
        self.record(0, || RecordedEvent::ExpectNoTurn);
        let at_rest = self.state.at_rest();
        self.turn.take_if(|turn| at_rest && !turn.hooked);
    }

    /// Records that a permission request was answered on the person's behalf, which fires no hook.
    pub fn answered(&mut self, ask: &Ask) {
        self.record(0, || RecordedEvent::Answered(ask.clone()));
        self.hooks.close_asks_for(ask.subagent.as_deref(), &ask.call);
    }

    /// Marks the last turn as not yet seen, which turns the state `idle` back into `done`.
    pub fn mark_unseen(&mut self, rules: &LightRules, now: Millis) {
        self.record(now, || RecordedEvent::Unseen);
        self.unseen = true;
        self.focused_since = None;
        self.update_state(rules, now);
    }

    /// Marks the last turn as seen, which turns the state `done` into `idle`.
    pub fn mark_seen(&mut self, rules: &LightRules, now: Millis) {
        self.record(now, || RecordedEvent::Seen);
        self.unseen = false;
        self.update_state(rules, now);
    }
}
