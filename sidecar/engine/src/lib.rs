//! Runs the agents: polls their panes, answers their hooks, types their messages, controls them and starts them.
//!
//! The engine reads the world through the adapters, hands what it finds to `muxhive_state`, and carries out the
//! effects that come back. Features get an [`Engine`], with which they can query, command and subscribe.

mod agent_files;
mod blocking;
mod caller;
mod chores;
mod engine;
mod feed;
mod gates;
mod harnesses;
pub mod hooks;
pub mod lanes;
pub mod launch;
pub mod leash_file;
mod limit_menu;
mod multiplexers;
mod poll;
mod processes;
pub mod requests;
mod setup_command;
mod targets;
mod tasks;
mod trampling;
mod watch;
mod writer;

pub use blocking::blocking;
pub use caller::Caller;
pub use chores::start;
pub use engine::{Engine, Settings, System};
pub use feed::Feed;
pub use targets::{count_targets, split as split_targets};
