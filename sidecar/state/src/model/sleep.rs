//! The steps between awake and asleep, which are not stored, and the figures of an agent's processes.

use muxhive_protocol::Millis;

/// A change between awake and asleep that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Transition {
    /// The pane's processes are being replaced, so polls say nothing about the agent.
    FallingAsleep,
    /// The CLI runs again, and has yet to load its conversation.
    Loading {
        /// When the CLI was found.
        since: Millis,
        /// When the CLI's first hook was noticed.
        hooked_at: Option<Millis>,
        /// Whether a failed turn held the queue when the CLI was found.
        was_failing: bool,
    },
}

/// What an agent's process and its descendants use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Resources {
    /// The memory, in megabytes.
    pub memory_mb: Option<u32>,
    /// The processor time, in percent of one core.
    pub cpu_percent: Option<u32>,
}
