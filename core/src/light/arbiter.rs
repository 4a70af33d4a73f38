//! Which claim the light shows, and when a turn counts as over.

use muxhive_protocol::{FailureCause, Millis, Source, State};

use super::turn::Turn;
use super::{Claim, Ending, FALLBACK, Kind, Life, Light, SCREEN, SETTLE_MS};
use crate::profile::{LightRules, TurnEdge};
use crate::screen::Shows;

/// A shell's command that starts this soon after `muxhive report` is taken for part of the same script.
const SAME_SCRIPT_MS: Millis = 2000;

/// How long a hook alone counts as a running turn, in a harness that has no hook for a turn's end.
const LONE_HOOK_MS: Millis = 10_000;

impl Light {
    /// Whether a hook's claim may be out of date with no hook to say so, and thus needs another source.
    fn needs_support(&self, hook: &Claim, rules: &LightRules, now: Millis) -> bool {
        if hook.kind().at_rest() {
            !rules.has_hook_for(TurnEdge::TurnStart) && self.turn.is_none()
        } else {
            !rules.has_hook_for(TurnEdge::TurnEnd) && now >= hook.seen + LONE_HOOK_MS
        }
    }

    /// Returns the strongest claim among the sources that every poll reads.
    fn best_polled_claim(&self, rules: &LightRules) -> Option<&Claim> {
        let best = self.live[..FALLBACK].iter().flatten();
        let best = best.reduce(|best, lower| if lower.overturns_polled(best, rules) { lower } else { best });
        best.or(self.live[FALLBACK].as_ref())
    }

    /// Drops the claims that have been overturned, picks the one to show, and updates the state.
    pub(super) fn arbitrate(&mut self, rules: &LightRules, now: Millis) {
        // `live` is the best claim that a poll has read, and `stated` is the one made with `muxhive report`.
        let live = self.best_polled_claim(rules).cloned();
        // `muxhive report` outranks whatever the pane already showed when the report was made.
        let outdates = |live: &Claim, stated: &Claim| {
            let shell_is_busy = (live.source, live.kind()) == (Source::Process, Kind::Working);
            let margin = if shell_is_busy { SAME_SCRIPT_MS } else { 0 };
            live.since > stated.since + margin && live.overturns(stated, rules)
        };
        self.stated.take_if(|stated| live.as_ref().is_some_and(|live| outdates(live, stated)));
        // A failure in the transcript is out of date once a later turn shows.
        let active = live.as_ref().filter(|live| !live.kind().at_rest());
        self.failure.take_if(|failure| active.is_some_and(|live| live.since > failure.since + SETTLE_MS));
        let explicit = self.stated.as_ref().or(self.failure.as_ref().filter(|_| active.is_none()));
        // This is the best claim below the rank of the hooks.
        let lower = explicit.map(|explicit| Claim { seen: now, ..explicit.clone() }).or(live);
        match (&self.hooks.claim, &lower) {
            (Some(hook), Some(lower))
                if lower.overturns(hook, rules) && !self.hooks.is_ahead_of(lower, rules) =>
            {
                let dialog_was_drawn = lower.previously_showed(Kind::NeedsYou, hook.since);
                if !dialog_was_drawn && lower.kind() == Kind::Working {
                    self.undrawn.clone_from(&self.hooks.asks);
                }
                self.retired = self.hooks.claim.take().map(|claim| (claim, lower.source));
                self.hooks.drop_contradicted(lower);
            }
            (Some(hook), None) if self.needs_support(hook, rules, now) => self.hooks.expire(),
            (Some(_), _) => self.retired = None,
            // The dialog was drawn late, so the overturned permission requests count again.
            (None, Some(lower)) if lower.kind() == Kind::NeedsYou && !self.undrawn.is_empty() => {
                self.hooks.claim = self.retired.take().map(|(claim, _)| Claim { since: now, ..claim });
                self.hooks.asks = std::mem::take(&mut self.undrawn);
            }
            (None, Some(lower)) => {
                self.undrawn.retain(|_| lower.kind() == Kind::Working);
                self.hooks.drop_contradicted(lower);
            }
            (None, None) => {}
        }
        // A hook may know that a turn failed, but not why.
        let lacks_cause = |hook: &Claim| hook.shows == Shows::Error(FailureCause::Other);
        let lower_shows = lower.as_ref().map(|lower| lower.shows);
        let has_cause = matches!(lower_shows, Some(Shows::Error(FailureCause::Limit | FailureCause::Login)));
        let proxied =
            self.proxied.claim_unless_beaten(lower.as_ref(), rules).filter(|_| self.stated.is_none());
        let hook = self.hooks.claim.clone().filter(|hook| !(has_cause && lacks_cause(hook)));
        self.shown = hook.or(proxied).or(lower);

        if self.kind() == Some(Kind::Working) && self.stated.is_none() {
            let start_up = now < self.starting_until;
            self.turn.get_or_insert(Turn { start_up, ..Turn::default() });
        }
        if self.turn.is_some() {
            self.opened_at = self.rested_at;
        }
        if self.claims().any(|claim| !claim.kind().at_rest()) {
            self.settles_at = now + SETTLE_MS;
        }
        if self.watched_since(self.since, now) {
            self.unseen = false;
        }
        self.update_state(rules, now);
    }

    /// Closes the open turn once the agent has rested for long enough, and returns how that turn ended.
    pub(super) fn settle(&mut self, rules: &LightRules, now: Millis) -> Option<Ending> {
        if now < self.settles_at || !self.kind().is_some_and(Kind::at_rest) || self.life > Life::Detached {
            return None;
        }
        if self.live[SCREEN].is_some() {
            self.starting_until = 0;
        }
        self.rested_at = now;
        let ending = self.ending(rules);
        let turn = self.turn.take()?;
        self.unseen = ending.map_or(self.unseen, |ending| ending == Ending::Finished);
        let expects_hook = rules.has_hook_for(TurnEdge::TurnStart) && ending.is_some()
            || rules.has_hook_for(TurnEdge::TurnEnd) && ending == Some(Ending::Finished);
        self.missed_hooks |= expects_hook && !turn.hooked;
        ending
    }

    /// Returns how the open turn appears to have ended, before that is settled.
    fn ending(&self, rules: &LightRules) -> Option<Ending> {
        // A CLI may go on starting after its first rest. Such work leaves no prompt on the screen.
        let turn = self.turn.filter(|turn| !turn.start_up && (turn.hooked || !self.is_new_conversation))?;
        let is_silent = |from| rules.silent.contains(&(from, Kind::Rest));
        // Only where a hook reports a finished turn does its absence show an interrupt or a dismissed dialog.
        let esc_is_silent =
            rules.has_hook_for(TurnEdge::TurnEnd) && (is_silent(Kind::Working) || is_silent(Kind::NeedsYou));
        Some(turn.ending(self.hooks.ending, self.failure_cause(), esc_is_silent))
    }

    /// Derives the state from the winning claim and the state of the process.
    pub(super) fn update_state(&mut self, rules: &LightRules, now: Millis) {
        let finished = self.ending(rules).map_or(self.unseen, |ending| ending == Ending::Finished);
        let state = match (self.life, self.shown.as_ref().map(|claim| claim.shows.state())) {
            (Life::Dead, _) => State::Gone,
            (_, Some(State::Idle)) if finished => State::Done,
            (Life::Suspended | Life::Unknown, Some(state)) if !state.at_rest() => State::Unknown,
            (_, state) => state.unwrap_or(State::Unknown),
        };
        if state != self.state {
            self.state = state;
            self.since = now;
        }
    }
}
