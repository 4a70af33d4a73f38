//! How a turn ended. No single source can say: Esc fires no hook, and a Stop hook may be overruled.

use muxhive_protocol::Fault;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    Finished,
    /// By the person's Esc or refusal.
    Interrupted,
    Failed(Fault),
}

/// What has been seen of a turn whose end is not settled yet.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Turn {
    /// A hook reported it running.
    pub hooked: bool,
    /// The screen or the transcript marks it as interrupted or refused.
    pub marked_interrupted: bool,
    /// It is the harness's own start-up, or a slash command.
    pub start_up: bool,
}

impl Turn {
    /// `reported` is what a hook said of its end, and `esc_is_silent` that this harness has no hook for Esc.
    pub fn ending(self, reported: Option<Ending>, fault: Option<Fault>, esc_is_silent: bool) -> Ending {
        match (fault, reported.filter(|_| self.hooked)) {
            (Some(fault), _) => Ending::Failed(fault),
            (_, Some(reported)) => reported,
            _ if self.marked_interrupted || self.hooked && esc_is_silent => Ending::Interrupted,
            _ => Ending::Finished,
        }
    }
}
