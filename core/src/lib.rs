//! The rules of muxhive: what an agent's light shows, when a message may be typed, and what the leash and the
//! hive allow.
//!
//! The crate does no I/O and reads no clock. Its callers pass in events and the time, and carry out the
//! results.

mod agent;
pub mod debounce;
pub mod delivery;
pub mod edits;
pub mod hive;
pub mod lanes;
pub mod leash;
pub mod light;
pub mod pane;
mod process;
pub mod profile;
pub mod quota;
pub mod rate;
pub mod report;
pub mod schedule;
pub mod screen;
pub mod secrets;
pub mod sleep;
pub mod stored;
pub mod todo;
pub mod turns;
pub mod usage;

pub use agent::Agent;
