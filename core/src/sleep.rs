//! What is stored of a sleeping agent, and what ending a resting agent's process would disturb.

use muxhive_protocol::{FailureCause, Millis, Source, State};
use serde::{Deserialize, Serialize};

use crate::Agent;
use crate::delivery::guard::HOLD_AFTER_KEYS_MS;
use crate::light::{Claim, Kind, Life};
use crate::screen::{Input, Shows};

/// What is stored of an agent whose CLI has been ended, and whose pane holds a process that can resume it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Asleep {
    /// The cause of the error that the light showed when the agent fell asleep, if it showed one.
    pub failure: Option<FailureCause>,
}

impl Asleep {
    /// Returns the evidence for a sleeping agent's light, which stays as it was.
    pub fn claim(self, now: Millis) -> Claim {
        Claim::new(Source::Process, self.failure.map_or(Shows::Rest, Shows::Error), "asleep", now)
    }
}

impl Agent {
    /// Whether a person has typed in the agent's pane so recently that the screen may not show it yet.
    pub fn was_just_typed_at(&self) -> bool {
        let snapshot = &self.snapshot;
        snapshot.last_input.is_some_and(|input| snapshot.at < input + HOLD_AFTER_KEYS_MS)
            || self.may_be_submitting()
    }

    /// Returns why the light, the screen or the queue forbids ending the agent's process, as a clause that follows
    /// its name.
    pub fn why_in_use(&self) -> Option<&'static str> {
        let Self { light, queue, snapshot, .. } = self;
        let has_dialog =
            snapshot.input == Input::Dialog || snapshot.menu_open || light.any_source_says(Kind::NeedsYou);
        let is_working = light.any_source_says(Kind::Working)
            || !light.settled(snapshot.at)
            || queue.sending().is_some()
            || self.control_state.waiting_hooks > 0;
        let is_unknown = snapshot.input != Input::Empty || light.state() == State::Unknown;
        let obstacles = [
            (
                light.life() != Life::Foreground,
                "does not have its pane's keyboard; bring it to the foreground",
            ),
            (has_dialog, "has a dialog open; answer it first"),
            (snapshot.input.has_text(), "has a draft; send or clear it first"),
            (is_working, "is working; wait for its turn to end"),
            (snapshot.input == Input::Picker, "has a picker open; close it first"),
            (is_unknown, "shows a screen that is not recognised; see `muxhive explain`"),
            (snapshot.scrolled, "is scrolled back; scroll to the bottom first"),
            (self.was_just_typed_at(), "is being typed at; try again"),
            (queue.worktree_is_busy, "is in a worktree that is being merged, undone or removed; try again"),
        ];
        obstacles.into_iter().find_map(|(applies, obstacle)| applies.then_some(obstacle))
    }
}
