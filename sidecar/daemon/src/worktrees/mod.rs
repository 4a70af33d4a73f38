//! Worktrees: making one ready, and showing, undoing, checking and merging the work in it.
//!
//! `muxhive_git` does what concerns git. This feature adds what concerns agents and the repository's commands.

mod check;
mod commands;
mod create;
mod feature;
mod gh;
mod listing;
mod merge;
mod ports;
mod pull_requests;
mod remove;
mod review;
mod stamp;
mod still;
mod tracked;
mod watch;

pub use feature::{Settings, Worktrees};
