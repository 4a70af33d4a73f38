//! The timeout that each hook is installed with, and how long the shim may hold a hook within it.

use std::num::NonZeroU64;
use std::time::Duration;

use serde::Deserialize;

use super::Install;

/// The timeout of hooks that a pause may hold. A timeout lets the tool run, so the shim denies it earlier.
const HELD_SECS: u64 = 86_400;

/// The timeout of hooks that are never held for long.
const USUAL_SECS: u64 = 30;

/// The timeout of hooks that the person waits for.
const BRIEF_SECS: u64 = 3;

/// The most by which a hold ends ahead of its hook's timeout.
const MAX_MARGIN_SECS: u64 = 600;

/// How long the shim holds a hook of a CLI that sets no limit of its own.
pub const LONGEST_HOLD: Duration = Duration::from_secs(HELD_SECS - MAX_MARGIN_SECS);

/// How long a pause holds a model request before it ends the turn, ahead of the hook's timeout.
pub const REQUEST_HOLD_MS: u64 = (USUAL_SECS - 10) * 1000;

/// How long a model request is held at most, if its turn cannot be ended.
pub const REQUEST_GIVE_UP_MS: u64 = (USUAL_SECS - 2) * 1000;

/// What a CLI accepts as a hook's timeout.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Timeouts {
    unit: Unit,
    max_seconds: Option<NonZeroU64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Unit {
    #[default]
    Seconds,
    Milliseconds,
}

impl Timeouts {
    fn capped(&self, seconds: u64) -> u64 {
        self.max_seconds.map_or(seconds, |max| seconds.min(max.get()))
    }
}

impl Install {
    /// Returns the timeout that an event's hook is installed with, in the CLI's unit.
    pub(super) fn timeout_of(&self, event: &String) -> u64 {
        let seconds = self.timeout.capped(match event {
            _ if self.held.contains(event) => HELD_SECS,
            _ if self.brief.contains(event) => BRIEF_SECS,
            _ => USUAL_SECS,
        });
        match self.timeout.unit {
            Unit::Seconds => seconds,
            Unit::Milliseconds => seconds * 1000,
        }
    }

    /// Whether this event's hook is installed with a short timeout, while another has a long one.
    pub(crate) fn holds_others_but_not(&self, event: &str) -> bool {
        let is_in = |events: &[String]| events.iter().any(|listed| listed == event);
        is_in(&self.events) && !self.held.is_empty() && !is_in(&self.held)
    }

    /// Returns how long the shim may hold a tool call, so that it is denied before the CLI's timeout runs it.
    pub fn hold_limit(&self) -> Duration {
        // A plugin lists no events, and waits for the shim as long as the CLI lets it.
        let can_wait = self.events.is_empty() || !self.held.is_empty();
        let timeout = Duration::from_secs(self.timeout.capped(if can_wait { HELD_SECS } else { USUAL_SECS }));
        timeout - (timeout / 10).min(Duration::from_secs(MAX_MARGIN_SECS))
    }
}
