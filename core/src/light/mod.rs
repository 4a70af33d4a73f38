//! Combines hooks, reports, the title, the screen and the process into one light.

mod arbiter;
mod claim;
mod explain;
mod hooks;
mod inputs;
mod queries;
mod recording;
mod traffic;
mod turn;

use muxhive_protocol::{Millis, Source, State};
use serde::{Deserialize, Serialize};

pub use claim::{Claim, Kind};
pub use hooks::Ask;
pub use recording::{Player, RecordedEvent, TimedEvent};
pub use traffic::{Outcome, Traffic};
pub use turn::Ending;

use crate::screen::Reading;
use hooks::Hooks;
use traffic::Proxied;
use turn::Turn;

/// How long every source must show rest before a turn counts as over.
pub const SETTLE_MS: Millis = 400;

/// How long the person must stay on a pane before `done` turns `idle`.
pub const SEEN_AFTER_MS: Millis = 3000;

/// How long an agent may take to draw its input box.
pub const START_UP_MS: Millis = 20_000;

/// The index of the screen's claim in `Light::live`.
const SCREEN: usize = 2;
/// The index in `Light::live` of the weakest claim, [`Observation::fallback`].
const FALLBACK: usize = 3;

/// The state of an agent's process in relation to its pane, ordered from the most alive to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Life {
    /// The process gets its pane's keyboard input.
    #[default]
    Foreground,
    /// The process runs on a terminal that its pane is not known to show, as in a background service or an
    /// editor.
    Detached,
    /// The process is stopped by Ctrl-Z, or is a background job.
    Suspended,
    /// The process cannot be read just now, so it may be in any of the other states.
    Unknown,
    /// The process has exited.
    Dead,
}

/// What one poll found in the process, the report, the pane and the proxy.
#[derive(Clone, Debug, Default)]
pub struct Observation<'a> {
    /// The state of the agent's process.
    pub life: Life,
    /// What the harness reports outside its hooks.
    pub report: Option<Claim>,
    /// What the screen rules found. `None` if the pane could not be read, or does not show this agent's live
    /// screen.
    pub reading: Option<&'a Reading>,
    /// The weakest evidence: a shell's foreground process, or an unknown CLI's output.
    pub fallback: Option<Claim>,
    /// Whether the person has the pane in focus.
    pub focused: bool,
    /// The agent's requests to its model, if it runs under `muxhive run --proxy`.
    pub traffic: Option<&'a Traffic>,
}

/// One agent's state, with the evidence for it.
///
/// A recording begins with a serialized light, so a new field needs `#[serde(default)]`, and a new input
/// needs a [`RecordedEvent`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Light {
    hooks: Hooks,
    /// The last hook's claim if a lower source has overturned it, and that source.
    retired: Option<(Claim, Source)>,
    /// The permission requests that were overturned before any dialog showed. A slow CLI may still draw one.
    undrawn: Vec<Ask>,
    /// The claim made with `muxhive report`.
    stated: Option<Claim>,
    /// The transcript's claim that the last turn failed.
    failure: Option<Claim>,
    /// The proxy's view of the agent's requests to its model.
    proxied: Proxied,
    /// The claims that every poll renews: the report's, the title's, the screen's and the fallback's.
    live: [Option<Claim>; 4],
    life: Life,
    /// The claim that won.
    shown: Option<Claim>,
    state: State,
    /// When `state` last changed.
    since: Millis,
    /// The turn that is running, or whose end has not settled yet.
    turn: Option<Turn>,
    /// When the agent counts as settled, if it stays at rest.
    settles_at: Millis,
    /// When the agent was last seen at rest with no turn open.
    rested_at: Millis,
    /// The earliest time at which the latest turn can have begun. Earlier lines of a transcript are ignored.
    opened_at: Millis,
    /// The time until which an unrecognised screen counts as start-up.
    starting_until: Millis,
    /// Whether a turn has finished that the person has not seen.
    pub unseen: bool,
    /// When the person's current stay on the pane began.
    focused_since: Option<Millis>,
    /// Whether the input box was empty at the last poll that read the screen.
    box_was_empty: bool,
    /// Whether the last screen that was read showed a dialog. None is read while the agent is suspended.
    #[serde(default)]
    showed_dialog: bool,
    /// Whether the last screen that was read showed a conversation with no prompt yet.
    #[serde(default)]
    is_new_conversation: bool,
    /// Whether the last whole turn went by without a hook.
    pub missed_hooks: bool,
    /// The inputs that `muxhive record` has yet to collect, or `None` if nothing is recording.
    #[serde(skip)]
    pub recording: Option<Vec<TimedEvent>>,
}

impl Light {
    /// Returns a light whose state is unknown. `starting` is true if the process has only just appeared,
    /// and `unseen` if a turn has finished that the person has not seen.
    pub fn new(starting: bool, unseen: bool, now: Millis) -> Self {
        Self {
            since: now,
            settles_at: now + SETTLE_MS,
            rested_at: now,
            opened_at: now,
            starting_until: if starting { now + START_UP_MS } else { 0 },
            unseen,
            ..Self::default()
        }
    }
}
