//! Everything that can happen to the state, one subject to a file, each with the queries that belong to it.

pub mod approvals;
pub mod attention;
pub mod controls;
pub mod exited;
pub mod far_attention;
mod hive;
pub mod hooks;
pub mod hosts;
pub mod lanes;
pub mod messages;
pub mod names;
pub mod notices;
pub mod poll;
pub mod presence;
pub mod recording;
pub mod reserve;
pub mod restraints;
pub mod rules;
pub mod sleep;
pub mod stopping;
pub mod todo;
pub mod trampling;
pub mod unmatched;
pub mod usage_limits;
pub mod worktree;
