//! The state of every agent that the sidecar watches.
//!
//! [`FloorState`] answers queries. The only way to change it is [`FloorState::apply`], which is given the time and
//! returns [`Effect`]s for the engine to carry out. This crate has no clock, files, processes, log or database, so
//! the seeded simulation in `tests/` runs the same code as the sidecar.

mod change;
mod effects;
mod events;
mod model;

pub use change::{AgentChange, Change};
pub use effects::{Announcement, Effect, Event, Write};
pub use events::approvals::TakenAnswer;
pub use events::controls::FIRST_HOOK_MS;
pub use events::exited::MAX_EXITED;
pub use events::hooks::HookStep;
pub use events::messages::QueueEdit;
pub use events::names::{check_name, is_pane_id};
pub use events::poll::AgentPoll;
pub use events::presence::NewAgent;
pub use events::sleep::{Purpose, Sleeper};
pub use events::trampling::{OwnedFile, TreeScan};
pub use events::usage_limits::{BATCH_MS, BATCH_SIZE};
pub use model::answer::Answer;
pub use model::entry::{AgentEntry, Screen, Surroundings};
pub use model::floor::{FloorState, LastIds, Settings, Stored};
pub use model::harnesses::Harnesses;
pub use model::hive::HiveStatus;
pub use model::notice::Cause;
pub use model::quota::QuotaSettings;
pub use model::sleep::Resources;
pub use model::trampling::{Footprint, Harm};
pub use model::unmatched::Origin;
pub use model::worktree::WorktreeStatus;

type Result<T> = std::result::Result<T, muxhive_protocol::Error>;
