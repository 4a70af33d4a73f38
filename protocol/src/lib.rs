//! The types that cross muxhive's socket, one JSON object to a line.
//!
//! They are a public contract: fields and enum values may be added, never renamed or removed. A value that
//! a newer peer has added is read as unknown.

mod approval;
mod error;
mod far_mail;
mod floor;
mod frame;
mod history;
mod hive;
mod hook;
mod host;
mod keys;
mod lane;
mod leash;
mod light;
mod link;
pub mod lists;
mod message;
mod pane;
mod quota;
mod reply;
pub mod request;
mod schedule;
mod settings;
mod sleep;
mod todo;
mod trampling;
pub mod units;
mod words;
mod worktree;

pub use approval::*;
pub use error::*;
pub use far_mail::*;
pub use floor::*;
pub use frame::*;
pub use history::*;
pub use hive::*;
pub use hook::*;
pub use host::*;
pub use keys::*;
pub use lane::*;
pub use leash::*;
pub use light::*;
pub use link::*;
pub use message::*;
pub use pane::*;
pub use quota::*;
pub use reply::*;
pub use request::hive::{HiveCall, HiveRequest};
pub use request::{Access, Operation, Request};
pub use schedule::*;
pub use settings::*;
pub use sleep::*;
pub use todo::*;
pub use trampling::*;
use words::words;
pub use worktree::*;

/// The protocol version that every request carries as `v`.
pub const VERSION: u32 = 1;

/// The longest line that the sidecar reads, in bytes.
pub const MAX_FRAME: usize = 1 << 20;

/// A time in milliseconds since the Unix epoch, or a span in milliseconds.
pub type Millis = u64;
