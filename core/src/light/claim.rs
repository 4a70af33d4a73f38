//! What a source says, and when a lower source overturns it.

use muxhive_protocol::{Activity, Millis, Source};
use serde::{Deserialize, Serialize};

use crate::profile::LightRules;
use crate::screen::Shows;

/// How long lower evidence must contradict a claim, unless the change is a silent transition.
pub const CONTRADICTION_MS: Millis = 2000;

/// How far a screen or a report may lag behind a hook. Within it, they may still be showing the past.
const LAG_MS: Millis = 1000;

/// Subagents do not show on every screen, so a screen at rest says little against a wait for them.
const LOST_SUBAGENT_MS: Millis = 5 * 60_000;

/// The classes between which a transition can be silent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Working,
    NeedsYou,
    Rest,
    Error,
}

impl Kind {
    pub fn of(shows: Shows) -> Self {
        match shows {
            Shows::Working(_) => Self::Working,
            Shows::NeedsYou => Self::NeedsYou,
            Shows::Rest | Shows::Interrupted => Self::Rest,
            Shows::Error(_) => Self::Error,
        }
    }

    pub fn at_rest(self) -> bool {
        matches!(self, Self::Rest | Self::Error)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub source: Source,
    pub shows: Shows,
    pub detail: String,
    /// When the source began to say this kind of thing.
    pub since: Millis,
    /// When it last said so.
    pub seen: Millis,
    /// The kind that it said before, and when it last did.
    pub before: Option<(Kind, Millis)>,
}

impl Claim {
    pub fn new(source: Source, shows: Shows, detail: impl Into<String>, at: Millis) -> Self {
        Self { source, shows, detail: detail.into(), since: at, seen: at, before: None }
    }

    pub fn kind(&self) -> Kind {
        Kind::of(self.shows)
    }

    /// This claim, as the continuation of what its source said last.
    pub fn after(mut self, last: Option<&Claim>) -> Self {
        match last {
            Some(last) if last.kind() == self.kind() => (self.since, self.before) = (last.since, last.before),
            Some(last) => self.before = Some((last.kind(), last.seen)),
            None => {}
        }
        self
    }

    /// Whether this evidence retires a claim of a higher rank.
    pub fn overturns(&self, higher: &Claim, rules: &LightRules) -> bool {
        let (from, to) = (higher.kind(), self.kind());
        // Rest is how a report or a title shows an error too.
        if from == to || (from, to) == (Kind::Error, Kind::Rest) {
            return false;
        }
        let contradicted_for = self.seen.saturating_sub(self.since.max(higher.since));
        let waiting = higher.shows == Shows::Working(Activity::Waiting);
        if waiting && self.shows == Shows::Rest && self.source != Source::Report {
            return contradicted_for >= LOST_SUBAGENT_MS;
        }
        // Rest cannot retire an error, so a next turn has to, however short it is.
        let showed_it = self.before.is_some_and(|(kind, _)| kind == Kind::Error);
        if (from, to) == (Kind::Error, Kind::Working) && (showed_it || self.seen >= higher.since + LAG_MS) {
            return self.since > higher.since || contradicted_for >= CONTRADICTION_MS;
        }
        if !rules.silent.contains(&(from, to)) {
            return contradicted_for >= CONTRADICTION_MS;
        }
        let had_caught_up = self.before.is_some_and(|(kind, seen)| kind == from && seen >= higher.since);
        had_caught_up || self.seen >= higher.since + LAG_MS || to == Kind::Error && from == Kind::Rest
    }

    /// The same for a higher claim that is read afresh, and still made. A missing busy hint is no evidence against
    /// it; a dialog is, and so is anything against mere rest.
    pub fn overturns_live(&self, higher: &Claim, rules: &LightRules) -> bool {
        (self.kind() == Kind::NeedsYou || higher.kind() == Kind::Rest) && self.overturns(higher, rules)
    }
}
