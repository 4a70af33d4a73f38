//! The SQLite store. One thread owns it, so that its I/O never delays a hook.
pub mod agents;
mod connection;
pub mod erase;
pub mod file;
mod identity;
pub mod log;
pub mod messages;
pub mod muxes;
mod prune;
pub mod query;
mod salvage;
mod thread;
pub mod turns;
pub mod usage;
pub mod wal;

pub use connection::open;
pub use identity::identity;
pub use query::last_id;
pub use rusqlite::Connection;
pub use thread::{Store, Work};
